import pytest

from boltzgrid.errors import InputError
from boltzgrid.importers.link_trace import read_link_trace


def test_however_it_is_saved_a_trace_reads_the_same(write, resave):
    trace = read_link_trace(write(resave("seq,delay_ms,lost,Remarks\n7,30.5,0,\n8,,1,rain\n9,1.125,0,\n")))
    assert trace == {"delay_ms": [30.5, 0, 1.125], "lost": [False, True, False], "time_s": None}


def test_a_log_with_no_rows_for_lost_messages_is_refused(write):
    with pytest.raises(InputError, match=r"line 4.*message 6 follows 2"):
        read_link_trace(write("seq,delay_ms\n1,30\n2,30\n6,30\n"))
