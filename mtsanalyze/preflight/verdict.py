"""The gate's verdict on a migration."""

from mtsanalyze.advice.situation import SOURCE
from mtsanalyze.records.migration_plan import UNKNOWN, MigrationPlan, PlannedStatement
from mtsanalyze.records.results import NO_VERDICT, PASSED, REGRESSION, Check, Verdict
from mtsanalyze.support.amounts import duration


def judge(plan: MigrationPlan) -> Verdict:
    """What cannot be judged gives no verdict, unless another statement fails anyway."""
    checks = [_check(statement, plan.max_lag_seconds) for statement in plan.statements]
    open_findings = {found.finding for statement in plan.statements for found in statement.open_findings}
    verdict, reason = REGRESSION if open_findings else PASSED, plan.outcome
    if open_findings == {UNKNOWN}:
        first = next(check for check in checks if not check.passed)
        verdict, reason = NO_VERDICT, f"{first.name}: {first.message}"
    notes = [
        f"{each.place}: {text}"
        for each in plan.statements
        if each.online_copy and each.open_findings
        for text in (*(step.text for step in each.steps if step.on == SOURCE), each.online_copy.command)
    ]
    return Verdict(verdict, reason, checks=checks, notes=notes + plan.notes, warnings=plan.warnings)


def _check(statement: PlannedStatement, max_lag: float) -> Check:
    sentences = [f"{statement.title}: {statement.method}."]
    if statement.lag_seconds and not statement.findings:
        sentences.append(f"The replicas stand still for about {duration(statement.lag_seconds)}.")
    for finding in statement.findings:
        sentences.append(f"[{finding.label}] {finding.message}")
        if finding in statement.open_findings:
            sentences.append(finding.remedy)
    passed, message = not statement.open_findings, " ".join(sentences)
    return Check(statement.place, passed, statement.lag_seconds, max_lag, message, statement.file, statement.line)
