from crawlproj.middlewares.cookie_gate import CookieGates


def test_a_redirect_to_itself_with_a_cookie_is_tried_once_more():
    gates = CookieGates()
    assert gates.opens("page", "page", sets_cookie=True)
    assert not gates.opens("page", "page", sets_cookie=True)


def test_a_round_trip_opens_whichever_step_set_the_cookie():
    gates = CookieGates()
    assert not gates.opens("page", "consent", sets_cookie=True)
    assert gates.opens("consent", "page", sets_cookie=False)


def test_a_loop_without_a_cookie_stays_shut():
    gates = CookieGates()
    assert not gates.opens("a", "b", sets_cookie=False)
    assert not gates.opens("b", "a", sets_cookie=False)
    assert not gates.opens("outside", "a", sets_cookie=True)
