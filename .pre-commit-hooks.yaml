- id: quorum-review
  name: Quorum Review
  description: Checks the staged change for leaked credentials, Python bugs and unsafe workflows, with no model.
  entry: reviewer review --staged
  args: [--models, none]
  language: python
  pass_filenames: false
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
