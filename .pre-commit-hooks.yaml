- id: skilleval-validate
  name: skilleval validate
  description: Check Agent Skills and their eval suites, without calling a model.
  entry: skilleval validate
  language: python
  pass_filenames: false
  files: (^|/)(SKILL\.md$|skilleval\.toml$|evals?[/.]|evaluations/)
