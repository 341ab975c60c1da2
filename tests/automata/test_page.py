"""The page, in a real browser."""

import pytest
from browser import CHROMIUM, chromium, opened
from helpers import FIXTURES, SHARED, needs_shared, words_up_to

import neuromata as nm

in_browser = pytest.mark.skipif(CHROMIUM is None, reason="chromium is absent")
MARKUP = ["</script><b id=made>", "<img id=made src=x>", "{{title}} <!-- script -->", "&amp; '\\"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, tmp_path):
    def open_page(drawing, **size):
        drawing.save(tmp_path / "page.html")
        return opened(browser, tmp_path / "page.html", **size)

    return open_page


def names(tab, selector):
    return sorted(tab.locator(f"#picture {selector} text").all_text_contents())


def view_box(tab):
    return list(map(float, tab.get_attribute("#picture svg", "viewBox").split()))


def test_the_page_is_one_file_with_no_markup_from_users():
    page = nm.draw(nm.DFA({text: {text: text} for text in MARKUP}, accepting=())).page(MARKUP[0])
    assert page.html.count("</script>") == 2
    assert "<img" not in page.html
    assert "default-src 'none'" in page.html
    assert 'sandbox="allow-scripts"' in page._repr_html_()


@pytest.mark.slow
@in_browser
class TestInBrowser:
    def test_a_step_that_was_never_seen_is_told_as_that(self, visit):
        machine = nm.load_machine(FIXTURES / "machine-v3-counts.json")
        with visit(nm.draw(machine, ["open", "open"])) as tab:
            assert tab.inner_text("#status") == "open was never seen here (step 2, in state busy)."
            assert names(tab, ".node") == ["busy", "done", "end 1,000×", "idle"]
            assert "never" not in tab.inner_text("#machine")
            assert "fail (1×, 0.001)" in tab.inner_text("#details")
            assert "visited 1,001×" in tab.inner_text("#details")
            tab.fill("#word", "open")
            assert tab.inner_text("#status").endswith("state busy, an end was never seen here")
            tab.fill("#word", "open fail open close")
            counts = tab.locator("#tape small").all_text_contents()
            assert counts == ["1,001×", "1×", "1,001×", "1,000×"]
            assert tab.inner_text("#status").endswith("state done, 1,000 sessions ended here")

    def test_typing_and_stepping_show_the_path_and_the_outputs(self, visit):
        with visit(nm.draw(nm.named_machine("login"))) as tab:
            tab.fill("#word", "bad good get")
            assert tab.locator("#tape small").all_text_contents() == ["retry", "welcome", "data"]
            assert names(tab, ".node.taken") == ["in", "out", "warned"]
            tab.press("#word", "ArrowUp")
            tab.press("#picture", "ArrowLeft")
            assert tab.inner_text("#status") == "After 1 of 3: state warned, wrote retry"
            assert names(tab, ".edge.taken") == ["bad / retry"]
            tab.fill("#word", "bad goo")
            assert tab.inner_text("#status") == "goo is no input. Try good"

    @pytest.mark.parametrize(
        "machine",
        [
            nm.NFA(
                {"p": {"0": {"p", "q"}, "1": "p"}, "q": {"": "r"}, "r": {"1": "s"}}, accepting="s"
            ),
            nm.Moore(
                {"p": {"0": "q", "1": "p"}, "q": {"0": "p", "1": "q"}},
                state_outputs={"p": "x", "q": "y"},
            ),
            nm.ExtendedMealy({"p": {"0": ("p", ["x", "y"]), "1": ("p", "")}}),
        ],
        ids=lambda machine: machine.kind,
    )
    def test_the_page_runs_words_as_the_library_does(self, machine, visit):
        with visit(nm.draw(machine)) as tab:
            for word in words_up_to(3, "01")[1::2]:
                tab.fill("#word", "".join(word))
                if machine.is_acceptor:
                    assert tab.inner_text("#status").endswith("accepted") == machine.accepts(word)
                else:
                    written = " ".join(tab.locator("#tape small").all_text_contents())
                    assert tuple(written.split()) == machine.run(word)

    def test_choosing_by_keys_shows_only_that_states_edges(self, visit):
        with visit(nm.draw(nm.named_machine("login"), ["good"])) as tab:
            assert tab.input_value("#word") == "good"
            tab.keyboard.press("/")
            tab.keyboard.type("lock\n")
            assert names(tab, ".edge:visible") == ["bad / bye", "bad, get, good / denied"]
            assert tab.locator("#details tbody tr").count() == 2
            tab.locator("#details tbody button").first.press("Enter")
            assert tab.input_value("#word") == "bad bad bad"
            assert len(names(tab, ".edge:visible")) == 10

    def test_panning_and_zooming(self, visit):
        with visit(nm.draw(nm.named_machine("login"))) as tab:
            fitted = view_box(tab)
            tab.keyboard.press("+")
            assert view_box(tab)[2] < fitted[2]
            tab.keyboard.press("0")
            tab.mouse.move(300, 150)
            tab.mouse.down()
            tab.mouse.move(400, 150)
            tab.mouse.up()
            assert view_box(tab)[0] < fitted[0]
            assert view_box(tab)[1:] == pytest.approx(fitted[1:])

    def test_users_text_stays_text_also_in_a_notebooks_frame(self, browser, tmp_path):
        machine = nm.Mealy({text: {text: (MARKUP[0], text)} for text in MARKUP})
        page = nm.draw(machine, MARKUP[:1]).page(MARKUP[1])
        (tmp_path / "notebook.html").write_text(
            f"<meta charset=utf-8>{page._repr_html_()}", "utf-8"
        )
        with opened(browser, tmp_path / "notebook.html") as tab:
            frame = tab.frame_locator("iframe")
            assert frame.locator("#tape small").text_content() == MARKUP[0]
            assert frame.locator("h1").text_content() == MARKUP[1]
            assert frame.locator("option").all_text_contents()[1:] == MARKUP
            assert frame.locator("#made").count() == 0

    @needs_shared
    def test_a_large_model_on_a_narrow_screen(self, visit):
        machine = nm.load_machine(SHARED / "corpus/dot/wiki-m106.dot")
        with visit(nm.draw(machine), width=360, height=740) as tab:
            tab.select_option("#states", label="s19")
            tab.click("#details summary")
            tab.wait_for_selector("#details details button")
            assert tab.locator("#details table").first.locator(".inputs button").count() == 83
            assert tab.evaluate("document.documentElement.scrollWidth") == 360
