# Copy this into .gitlab-ci.yml, and put your own way to print the release's SQL in place of ./print-migrations.
# Set two CI/CD variables: ANALYZER_URL (the Git URL of your copy of mtsanalyze) and ANALYZER_REF (a commit).
# Commit a summary of production as production.json.
migrations:
  image: python:3.12-bookworm
  timeout: 10m
  cache:
    key: mtsanalyze-migrations
    paths: [.mtsanalyze/installed]
    when: always
  script:
    - git init -q .mtsanalyze/source
    - git -C .mtsanalyze/source fetch -q --depth 1 "$ANALYZER_URL" "$ANALYZER_REF"
    - git -C .mtsanalyze/source checkout -q FETCH_HEAD
    - sh .mtsanalyze/source/integrations/install.sh "$PWD/.mtsanalyze/installed"
    - ./print-migrations > release.sql
    - >-
      .mtsanalyze/installed/bin/mtsanalyze gate --migration release.sql --baseline production.json
      --junit migrations.xml --markdown migrations.md
  artifacts:
    when: always
    expose_as: Migrations
    paths: [migrations.md]
    reports:
      junit: migrations.xml
