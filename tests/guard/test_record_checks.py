"""A record from another machine is held to the limits of a local one."""

import pytest

from teammates.protocol.checks import check_record
from teammates.protocol.errors import Refused
from teammates.protocol.team_records import Claimed

CLAIM = Claimed("0" * 16, "bo", "src/**", "example.org/shop", "1" * 16, 0)


@pytest.mark.parametrize("field", ["glob", "repository", "task"])
def test_no_text_of_a_claim_may_be_endless(field):
    check_record(CLAIM, 0)
    with pytest.raises(Refused):
        check_record(CLAIM._replace(**{field: "x" * 100_000}), 0)
