name: Stand-in for actions/setup-python
description: Names a Python that is not on PATH.
inputs:
  python-version: {description: Ignored}
  update-environment: {description: Ignored}
outputs:
  python-path:
    description: The program
    value: ${{ env.LAB_PYTHON }}
runs:
  using: composite
  steps:
    - shell: bash
      run: echo "setup-python was needed"
