from skilleval_action.cli import main

main()
