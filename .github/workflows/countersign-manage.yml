# The owner's controls, for when there is only a phone. No concurrency group: it would drop requests.
name: Countersign manage

on:
  workflow_dispatch:
    inputs:
      action:
        description: What to do
        type: choice
        required: true
        options: [revert, unmute, cancel, pause, resume]
      target:
        description: The proposal to revert, the theme to unmute, or the draft to cancel
        type: string
      reason:
        description: Why you are reverting it (the Evolver reads this)
        type: string

permissions: {}

jobs:
  manage:
    name: Manage
    if: vars.COUNTERSIGN_APP_ID != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - uses: ./.github/actions/setup # zizmor: ignore[self-repository] the default branch's copy
      - run: countersign dispatch
        env:
          COUNTERSIGN_APP_ID: ${{ vars.COUNTERSIGN_APP_ID }}
          COUNTERSIGN_APP_KEY: ${{ secrets.COUNTERSIGN_APP_KEY }}
          COUNTERSIGN_ACTION: ${{ inputs.action }}
          COUNTERSIGN_TARGET: ${{ inputs.target }}
          COUNTERSIGN_REASON: ${{ inputs.reason }}
