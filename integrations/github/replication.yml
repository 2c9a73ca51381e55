# Copy this to .github/workflows/replication.yml, and put your own load test in place of ./load-test.
# Set two repository variables: ANALYZER_REPOSITORY (owner/name of your copy of mtsanalyze) and ANALYZER_REF (a commit).
name: Replication

on:
  pull_request:
  push:
    branches: [main]  # pull requests can use the cache of this branch
  workflow_dispatch:
    inputs:
      update-baseline:
        description: Write a new baseline
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    services:
      mysql:
        image: mysql:8.4
        env:
          MYSQL_ROOT_PASSWORD: ci
        ports: ["127.0.0.1:3306:3306"]
        options: --health-cmd "mysqladmin ping -h127.0.0.1" --health-interval 5s --health-retries 20
    env:
      DB_HOST: 127.0.0.1
      DB_PORT: 3306
      MYSQL_PWD: ci
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.ANALYZER_REPOSITORY }}
          ref: ${{ vars.ANALYZER_REF }}
          path: .mtsanalyze
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"

      - name: Log each statement's text, so that a failure has its SQL
        run: mysql --host="$DB_HOST" --port="$DB_PORT" --user=root -e "SET GLOBAL binlog_rows_query_log_events = ON"
      - name: Create the tables and their rows
        run: ./load-test prepare
      - name: Run the load test
        id: load
        run: |
          echo "began=$(date -u +%FT%T.%6NZ)" >> "$GITHUB_OUTPUT"
          ./load-test run

      - name: Judge its binary logs
        id: gate
        uses: ./.mtsanalyze/integrations/github
        with:
          logs: mysql://root@${{ env.DB_HOST }}:${{ env.DB_PORT }}
          since: ${{ steps.load.outputs.began }}
          baseline: replication-baseline.json
          update-baseline: ${{ inputs.update-baseline }}

      - name: Offer the new baseline, to be committed
        if: steps.gate.outputs.verdict == 'baseline-written'
        uses: actions/upload-artifact@v6
        with:
          name: replication-baseline
          path: replication-baseline.json
