name: kernspec
description: Fails a change only for GPU dispatch faults that it brings in, and shows what it reroutes.
branding:
  icon: check-circle
  color: green

inputs:
  path:
    description: A folder of the checkout with ggml in or below it.
    default: .
  base:
    description: The revision to compare with. Left out, it is the base of the pull request, merge group or push.
    default: ""
  arguments:
    description: Further options for both check and diff, as in "--arch sm_89 --op FLASH_ATTN_EXT".
    default: ""
  diff:
    description: Whether the job summary also shows what the change reroutes.
    default: "true"
  sarif:
    description: A file to write the findings to as SARIF.
    default: ""
  junit:
    description: A file to write the findings to as JUnit XML.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install kernspec
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SCOPE: ${{ inputs.path }} ${{ inputs.arguments }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/kernspec"
        "$RUNNER_TEMP/kernspec/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        # Jobs that check different things must not take each other's place in the cache.
        echo "key=kernspec-$(sha256sum <<<"$SCOPE" | cut -c -16)-" >>"$GITHUB_OUTPUT"

    - id: restore
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/kernspec-cache
        key: ${{ steps.install.outputs.key }}${{ github.sha }}
        restore-keys: ${{ steps.install.outputs.key }}

    - name: Check
      shell: bash
      env:
        KERNSPEC_CACHE: ${{ runner.temp }}/kernspec-cache
        TARGET: ${{ inputs.path }}
        BASE: ${{ inputs.base || github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        ARGUMENTS: ${{ inputs.arguments }}
        DIFF: ${{ inputs.diff }}
        SARIF: ${{ inputs.sarif }}
        JUNIT: ${{ inputs.junit }}
      run: PATH="$RUNNER_TEMP/kernspec/bin:$PATH" bash "$GITHUB_ACTION_PATH/.ci/action"

    # Also after a finding, so that the next push starts from here.
    - if: ${{ !cancelled() && steps.restore.outcome == 'success' && steps.restore.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/kernspec-cache
        key: ${{ steps.restore.outputs.cache-primary-key }}
