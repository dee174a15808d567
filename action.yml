name: whypending check
description: Fails a pull request that would leave a release's pods Pending, and marks the line.
inputs:
  since:
    description: The commit to compare with. By default, the pull request's base or the commit before the push.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  working-directory:
    description: The GitOps repo's folder.
    default: .
  config:
    description: A config file. By default, whypending.yaml if there is one.
    default: ""
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      id: python
      with:
        python-version: "3.11"
        update-environment: false
    - name: Install whypending
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/whypending"
        "$RUNNER_TEMP/whypending/bin/pip" install --quiet --requirement "$GITHUB_ACTION_PATH/requirements.txt"
        "$RUNNER_TEMP/whypending/bin/pip" install --quiet --no-deps "$GITHUB_ACTION_PATH"
    - name: Check the releases
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SINCE: ${{ inputs.since }}
        WHYPENDING_CONFIG: ${{ inputs.config }}
      run: |
        options=(--format github)
        # The first push of a branch has no commit before it, and gives zeros.
        if [[ ! "$SINCE" =~ ^0*$ ]]; then
          if [[ "$(git rev-parse --is-shallow-repository)" == true ]]; then
            git fetch --quiet --no-tags --unshallow origin "$(git rev-parse HEAD)"
          fi
          # After a forced push, no branch leads to the commit before it.
          git rev-parse --quiet --verify "$SINCE^{commit}" >/dev/null || git fetch --quiet --no-tags origin "$SINCE"
          options+=("--since=$SINCE")
        fi
        "$RUNNER_TEMP/whypending/bin/whypending" check "${options[@]}"
