"""The gate's verdict on a migration."""

from mtsanalyze.records.migration_plan import UNKNOWN, MigrationPlan, PlannedStatement
from mtsanalyze.records.results import NO_VERDICT, PASSED, REGRESSION, Check, Verdict
from mtsanalyze.support.amounts import counted, duration


def judge(plan: MigrationPlan) -> Verdict:
    """What cannot be judged gives no verdict, unless another statement fails anyway."""
    checks = [_check(statement, plan.max_lag_seconds) for statement in plan.statements]
    failed = [pair for pair in zip(plan.statements, checks, strict=True) if not pair[1].passed]
    certain = [check for each, check in failed if any(found.finding != UNKNOWN for found in each.open_findings)]
    notes = [f"{each.file}:{each.line}: {each.online_copy.command}" for each, _ in failed if each.online_copy]
    if failed:
        first = certain[0] if certain else failed[0][1]
        verdict, reason = REGRESSION if certain else NO_VERDICT, first.message
    else:
        verdict, reason = PASSED, f"no finding is open in {counted(len(checks), 'statement')}, on {plan.server}"
    return Verdict(verdict, reason, checks=checks, notes=notes + plan.notes, warnings=plan.warnings)


def _check(statement: PlannedStatement, max_lag: float) -> Check:
    place = f"{statement.file}:{statement.line}"
    sentences = [f"{place}: {statement.title}: {statement.method}."]
    if statement.lag_seconds and not statement.findings:
        sentences.append(f"The replicas stand still for about {duration(statement.lag_seconds)}.")
    for finding in statement.findings:
        outcome = "It is accepted." if finding.accepted else "" if finding.minor else finding.remedy
        sentences.append(f"{finding.message} {outcome}".strip() + f" ({finding.finding})")
    passed = not statement.open_findings
    return Check(place, passed, statement.lag_seconds, max_lag, " ".join(sentences), statement.file, statement.line)
