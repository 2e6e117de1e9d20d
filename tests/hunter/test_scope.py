from bot.hunter.scope import Memory, choose_scope

FILES = {f"api/handler_{n:02}.py": "1" for n in range(25)} | {
    "util.py": "1",
    "tests/test_handler_00.py": "1",
    "vendor/api.py": "1",
}


def test_the_slice_rotates_until_the_whole_surface_is_covered():
    memory, nights = Memory(), []
    while not memory.is_exhausted:
        scope = choose_scope("a", FILES, [], memory, is_red=False)
        memory = scope.memory
        nights.append(scope)
    assert [len(scope.risky) for scope in nights] == [10, 10, 5]
    assert nights[0].tests == ["tests/test_handler_00.py"]


def test_changes_that_do_not_fit_in_one_night_wait_for_the_next():
    changed = [f"api/handler_{n:02}.py" for n in range(12)] + ["util.py", "README.md"]
    first = choose_scope("b", FILES, changed, Memory(base="a"), is_red=False)
    second = choose_scope("b", FILES, [], first.memory, is_red=False)
    assert (first.recent, second.recent) == (changed[:10], changed[10:13])


def test_failing_checks_get_one_night_for_each_commit():
    first = choose_scope("a", FILES, [], Memory(), is_red=True)
    assert (first.failing, first.risky) == (True, [])
    assert not choose_scope("a", FILES, [], first.memory, is_red=True).failing
    assert choose_scope("b", FILES, [], first.memory, is_red=True).failing
