from crawlproj.middlewares.cookie_gate import RedirectLoops


def test_a_redirect_to_itself_with_a_cookie_is_tried_once_more():
    gates = RedirectLoops()
    assert gates.opens_gate("page", "page", sets_cookie=True)
    assert not gates.opens_gate("page", "page", sets_cookie=True)


def test_a_round_trip_opens_whichever_step_set_the_cookie():
    gates = RedirectLoops()
    assert not gates.opens_gate("page", "consent", sets_cookie=True)
    assert gates.opens_gate("consent", "page", sets_cookie=False)


def test_a_loop_without_a_cookie_stays_shut():
    gates = RedirectLoops()
    assert not gates.opens_gate("a", "b", sets_cookie=False)
    assert not gates.opens_gate("b", "a", sets_cookie=False)
    assert not gates.opens_gate("outside", "a", sets_cookie=True)
