from reflexes.guard import Guard


def test_the_guard_holds_between_its_two_thresholds():
    guard, states = Guard(), []
    for held in (80, 89, 90, 80, 74, 80):
        guard.look(held=held, idle=held, queued=0, workers=100)
        states.append(guard.on)
    assert states == [False, False, True, True, False, False]
