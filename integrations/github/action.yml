name: Replication gate
description: Fail a release whose load or migrations hold MySQL replicas up. Needs Linux and, for logs, Java 17 or later.

inputs:
  logs:
    description: The load test's logs, one path a line. Each is a folder, a file, a mysql:// URL or a saved analysis.
    default: ""
  migrations:
    description: In place of logs, files of SQL in the order that they run, one a line. The baseline is then production's.
    default: ""
  since:
    description: Judge only what was committed from this time on, such as 2026-01-31T09:30:00Z.
    default: ""
  baseline:
    description: The baseline in your repository. If it is missing, this run writes it, and you commit it.
    default: replication-baseline.json
  update-baseline:
    description: If true, write the baseline from this run, even if there is one.
    default: "false"
  options:
    description: More options for `mtsanalyze gate`, split at white space, such as --workers 16 --max-drop 15.
    default: ""

outputs:
  verdict:
    description: pass, regression, no-verdict, or baseline-written.
    value: ${{ steps.gate.outputs.verdict }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    # Compiled code is for one kind of processor, and a saved cache cannot be added to.
    - id: key
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        version=$(sh "$GITHUB_ACTION_PATH/../install.sh" --key)
        processor=$(grep -m 2 -E '^(model name|flags|Features|CPU part)' /proc/cpuinfo | sha256sum | cut -c 1-12)
        echo "key=mtsanalyze-$version-$processor" >> "$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/mtsanalyze
        key: ${{ steps.key.outputs.key }}

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: sh "$GITHUB_ACTION_PATH/../install.sh" "$RUNNER_TEMP/mtsanalyze"

    # Inputs arrive as variables, so that the shell never reads one as a command.
    - id: gate
      shell: bash
      env:
        GATE_LOGS: ${{ inputs.logs }}
        GATE_MIGRATIONS: ${{ inputs.migrations }}
        GATE_SINCE: ${{ inputs.since }}
        GATE_BASELINE: ${{ inputs.baseline }}
        GATE_UPDATE: ${{ inputs.update-baseline }}
        GATE_OPTIONS: ${{ inputs.options }}
        MTSANALYZE_CLASS_ARCHIVE: "off"  # the runner would be gone before it was of use
      run: |
        mapfile -t logs < <(grep . <<< "$GATE_LOGS")
        mapfile -t migrations < <(grep . <<< "$GATE_MIGRATIONS")
        read -r -a options <<< "${GATE_OPTIONS//$'\n'/ }"
        options+=(--baseline "$GATE_BASELINE")
        if [ -n "$GATE_SINCE" ]; then
          options+=(--start-datetime "$GATE_SINCE")
        fi
        success=pass
        if [ "${#migrations[@]}" -gt 0 ]; then
          options+=("${migrations[@]/#/--migration=}")
          if [ "${#logs[@]}" -gt 0 ]; then
            echo "::error title=mtsanalyze::Give logs or migrations, and use the action twice for both."
            exit 2
          fi
        elif [ "$GATE_UPDATE" = true ] || [ ! -e "$GATE_BASELINE" ]; then
          options+=(--update-baseline)
          success='baseline-written'
        fi

        code=0
        "$RUNNER_TEMP/mtsanalyze/bin/mtsanalyze" gate "${options[@]}" -- "${logs[@]}" || code=$?
        case $code in
          0) verdict=$success ;;
          1) verdict=regression ;;
          *) verdict='no-verdict' ;;
        esac
        echo "verdict=$verdict" >> "$GITHUB_OUTPUT"
        if [ "$verdict" = baseline-written ]; then
          echo "::warning title=mtsanalyze::Nothing was compared: this run wrote the baseline. Commit that file."
        fi
        exit "$code"

    # After a regression too. A run on migrations, or with no verdict, may not have compiled anything.
    - if: >-
        !cancelled() && steps.cache.outputs.cache-hit != 'true' && inputs.migrations == ''
        && steps.gate.outputs.verdict != '' && steps.gate.outputs.verdict != 'no-verdict'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/mtsanalyze
        key: ${{ steps.key.outputs.key }}
