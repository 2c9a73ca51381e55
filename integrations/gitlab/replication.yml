# Copy this into .gitlab-ci.yml, and put your own load test in place of ./load-test.
# Set two CI/CD variables: ANALYZER_URL (the Git URL of your copy of mtsanalyze) and ANALYZER_REF (a commit).
# For a new baseline, start the job replication-baseline by hand.
replication:
  image: python:3.12-bookworm
  services:
    - name: mysql:8.4
      alias: mysql
      command: [--binlog-rows-query-log-events=ON]  # so that a failure has its SQL
  timeout: 30m
  variables:
    MYSQL_ROOT_PASSWORD: ci
    DB_HOST: mysql
    DB_PORT: "3306"
    BASELINE: replication-baseline.json
    MTSANALYZE_CLASS_ARCHIVE: "off"  # the runner would be gone before it was of use
  cache:
    key: mtsanalyze
    paths: [.mtsanalyze/installed]  # with the compiled scanner
    when: always
  before_script:
    - apt-get -qq update && apt-get -qq install -y --no-install-recommends default-jre-headless
  script:
    - git init -q .mtsanalyze/source
    - git -C .mtsanalyze/source fetch -q --depth 1 "$ANALYZER_URL" "$ANALYZER_REF"
    - git -C .mtsanalyze/source checkout -q FETCH_HEAD
    - sh .mtsanalyze/source/integrations/install.sh "$PWD/.mtsanalyze/installed"
    # Not under `variables`: the service would get it too, and could not set itself up.
    - export MYSQL_PWD="$MYSQL_ROOT_PASSWORD"
    - timeout 120 bash -c "until true 2> /dev/null < /dev/tcp/$DB_HOST/$DB_PORT; do sleep 1; done"
    - ./load-test prepare
    - began=$(date -u +%FT%T.%6NZ)
    - ./load-test run
    - |
      gate() {
        .mtsanalyze/installed/bin/mtsanalyze gate "mysql://root@$DB_HOST:$DB_PORT" \
          --start-datetime "$began" --baseline "$BASELINE" --junit gate.xml "$@"
      }
      if [ -e "$BASELINE" ] && [ "${UPDATE_BASELINE:-}" != true ]; then
        gate
      else
        gate --update-baseline
        echo "Nothing was compared: this job wrote $BASELINE. Take it from the artifacts, and commit it."
        exit 75
      fi
  allow_failure:
    exit_codes: 75  # a new baseline shows as a warning
  artifacts:
    when: always
    paths: [$BASELINE]
    reports:
      junit: gate.xml

# This is a job of its own, since a project may let nobody set a pipeline's variables.
replication-baseline:
  extends: replication
  when: manual
  allow_failure: true
  variables:
    UPDATE_BASELINE: "true"
