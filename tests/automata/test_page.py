"""The page, in a real browser."""

import pytest
from browser import CHROMIUM, chromium, opened
from helpers import FIXTURES, SHARED, needs_shared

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
            assert (
                tab.inner_text("#obstacle") == "open was never seen here (step 2, in state busy)."
            )
            assert names(tab, ".node") == ["busy", "done", "end 1,000×", "idle"]
            assert "never" not in tab.inner_text("#machine")
            assert "fail (1×, 0.001)" in tab.inner_text("#details")
            assert "visited 1,001×" in tab.inner_text("#details")
            tab.fill("#word", "open")
            assert tab.inner_text("#place").endswith("state busy, an end was never seen here")
            tab.fill("#word", "open fail open close")
            counts = tab.locator("#tape small").all_text_contents()
            assert counts == ["1,001×", "1×", "1,001×", "1,000×"]
            assert tab.inner_text("#place").endswith("state done, 1,000 sessions ended here")

    def test_typing_and_stepping_show_the_path_and_the_outputs(self, visit):
        with visit(nm.draw(nm.named_machine("login"))) as tab:
            tab.fill("#word", "bad good get")
            assert tab.locator("#tape small").all_text_contents() == ["retry", "welcome", "data"]
            assert names(tab, ".node.taken") == ["in", "out", "warned"]
            tab.press("#word", "ArrowUp")
            tab.press("#picture", "ArrowLeft")
            assert tab.inner_text("#place") == "After 1 of 3: state warned, wrote retry"
            assert names(tab, ".edge.taken") == ["bad / retry"]
            tab.fill("#word", "bad goo")
            assert tab.inner_text("#obstacle") == "goo is no input. Try good"

    def test_the_tape_has_the_whole_word_and_marks_where_it_gets_stuck(self, visit):
        with visit(nm.draw(nm.from_regex("a*b?"))) as tab:
            tab.fill("#word", "a" * 150 + "b" + "a" * 49)
            assert tab.locator("#tape li").count() == 200
            assert tab.locator("#tape li:nth-child(152) .obstacle").is_visible()
            assert tab.inner_text("#obstacle") == "q1 has no transition on a (step 152)."
            tab.press("#word", "ArrowUp")
            assert tab.inner_text("#place") == "After 150 of 200: state q0"
            assert "accept" not in tab.inner_text("#status")

    def test_a_hidden_part_of_the_path_is_told(self, visit):
        rare = nm.ProbabilisticDFA({"p": {"a": ("p", 0.5), "b": ("q", 0.001)}})
        with visit(nm.draw(rare)) as tab:
            tab.fill("#word", "aab")
            assert tab.inner_text("#hidden-steps").endswith("hidden in the picture at step 3.")
            assert "probability 0.00025 " in tab.inner_text("#answers")
            tab.fill("#word", "a" * 2000)
            assert tab.inner_text("#hidden-steps") == ""
            assert "probability 4.346e-603 " in tab.inner_text("#answers")

    def test_blanks_and_joiners_are_shown_as_text(self, visit):
        with visit(nm.draw(nm.from_regex("ab( ab)*"), "ab ab")) as tab:
            assert tab.locator("#tape button").all_text_contents() == ["a", "b", '" "', "a", "b"]
        with visit(nm.draw(nm.from_regex("ab( ab)*"), "ab")) as tab:
            assert tab.inner_text("#answers") == "Answer: accepted"
        family, persian = "👨\u200d👩\u200d👧", "می\u200cرود"
        with visit(nm.draw(nm.Mealy({"a\u00a0b": {family: ("a\u00a0b", persian)}}))) as tab:
            assert names(tab, ".edge") == [f"{family} / {persian}"]
            assert "\\" not in tab.inner_text("body")

    def test_a_search_finds_moore_outputs_and_what_moved_to_the_caption(self, visit):
        def found(text):
            tab.fill("#search", text)
            return tab.locator("option").all_text_contents()[1:]

        shown = {"p": "dark", "q": "light"}
        with visit(
            nm.draw(nm.Moore({"p": {"a": "q"}, "q": {"a": "p"}}, state_outputs=shown))
        ) as tab:
            assert (found("light"), found("dark")) == (["q"], ["p"])
        failing = dict.fromkeys(["one", "two", "three", "four"], ("s13", "fail"))
        table = {f"s{n}": failing | {"go": (f"s{(n + 1) % 14}", "fine")} for n in range(14)}
        with visit(nm.draw(nm.Mealy(table))) as tab:
            assert "writing fail" in tab.inner_text("#notes")
            assert found("fail") == list(table)

    def test_a_click_that_replaces_the_word_can_be_undone(self, visit):
        with visit(nm.draw(nm.named_machine("login"))) as tab:
            for undo in (lambda: tab.click("#undo"), lambda: tab.keyboard.press("Control+z")):
                tab.fill("#word", "good  get get")
                assert tab.is_hidden("#undo")
                tab.select_option("#states", label="warned")
                tab.locator("#details tbody button").first.click()
                assert tab.input_value("#word").startswith("bad")
                undo()
                assert tab.input_value("#word") == "good  get get"

    def test_a_diff_gives_both_answers(self, visit):
        def answers(word):
            tab.fill("#word", word)
            return tab.locator("#answers strong").all_text_contents()

        with visit(nm.draw(nm.diff(nm.from_regex("a|ab"), nm.from_regex("ab|c")))) as tab:
            assert [answers(word) for word in ("a", "c", "ab", "cc")] == [
                ["accepted", "rejected"],
                ["rejected", "accepted"],
                ["accepted", "accepted"],
                ["rejected", "rejected"],
            ]
        short, long = nm.Mealy({"p": {"a": ("q", "x")}}), nm.Mealy({"p": {"a": ("p", "y")}})
        with visit(nm.draw(nm.diff(short, long))) as tab:
            assert answers("a") == ["x", "y"]
            assert answers("aaa") == ["none, as the word gets stuck", "y y y"]

    def test_the_page_shows_in_a_notebook_that_nbconvert_executes(self, browser, tmp_path):
        from nbconvert import HTMLExporter
        from nbconvert.preprocessors import ExecutePreprocessor
        from nbformat import v4

        code = "import neuromata as nm\nnm.draw(nm.named_machine('login')).page()"
        notebook = v4.new_notebook(cells=[v4.new_code_cell(code)])
        ExecutePreprocessor(timeout=300).preprocess(notebook, {"metadata": {"path": tmp_path}})
        # The usual template fetches its scripts from the web, and this one has none.
        body, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
        (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{body}", "utf-8")
        with opened(browser, tmp_path / "notebook.html") as tab:
            frame = tab.frame_locator("iframe")
            frame.locator("#word").fill("good get")
            assert frame.locator("#answers strong").text_content() == "welcome data"
            assert frame.locator("#picture .node").first.is_visible()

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
