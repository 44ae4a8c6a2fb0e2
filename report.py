"""Compare runs and result tables on one HTML page: `python report.py --help`."""

import sys
from collections.abc import Sequence

from analysis.config import ReportConfig
from arguments import default_flags, notify, parse_config, report_errors


@report_errors
def main(argv: Sequence[str] | None = None) -> int:
    description = "Group runs into conditions, compare them, and say what may be claimed."
    config: ReportConfig = parse_config(ReportConfig, "gradus report", description, argv)
    from analysis.reporting import write_report  # loads pandas and matplotlib

    report = write_report(config, default_flags())
    notify(report.cautions)
    print(*report.claims, f"Wrote {report.path.absolute()}", sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
