from tailrace.taskmanager.elements import EndOfInput, Idle, Watermark
from tailrace.taskmanager.watermarks import WatermarkValve


def outputs(inputs, *events):
    valve = WatermarkValve(inputs)
    return [valve.update(source, signal) for source, signal in events]


def test_the_least_watermark_counts_and_never_goes_back():
    events = [(0, Watermark(5)), (1, Watermark(9)), (0, Watermark(3)), (0, Watermark(20))]
    assert outputs(2, *events) == [[], [Watermark(5)], [], [Watermark(9)]]


def test_an_idle_input_holds_nothing_back_and_cannot_pull_time_back_when_it_wakes():
    events = [(0, Watermark(9)), (1, Idle()), (1, Watermark(2)), (0, Watermark(12)), (1, Watermark(11))]
    assert outputs(2, *events) == [[], [Watermark(9)], [], [], [Watermark(11)]]


def test_when_all_are_idle_the_order_does_not_matter():
    start = [(0, Watermark(3)), (1, Watermark(9))]
    assert outputs(2, *start, (1, Idle()), (0, Idle()))[2:] == [[], [Watermark(9), Idle()]]
    assert outputs(2, *start, (0, Idle()), (1, Idle()))[2:] == [[Watermark(9)], [Idle()]]


def test_waking_up_is_passed_on_even_if_time_has_not_moved():
    assert outputs(1, (0, Watermark(3)), (0, Idle()), (0, Watermark(3))) == [[Watermark(3)], [Idle()], [Watermark(3)]]


def test_a_finished_input_beside_an_idle_one_does_not_end_time():
    events = [(0, Watermark(3)), (0, Idle()), (1, EndOfInput()), (0, EndOfInput())]
    assert outputs(2, *events) == [[], [], [Watermark(3), Idle()], [EndOfInput()]]
