from functools import partial
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from watchkeep.board.checks import begin_check, end_check
from watchkeep.model.check import Check
from watchkeep.model.work import Exit, Outcome

MARKUP = '</title></pre><script>x</script><img src=x> "><b> [a](b) ![c](d) `e` **f** | &amp; {{ 7 * 7 }}'
HOSTILE = f"\x1b]0;x\x07\u202e\r\n# Forged\n{MARKUP}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
async def written(board):
    landing = await board.start(title=HOSTILE)
    await landing.do("finish", summary=HOSTILE)
    await board.complete(landing)
    draft = Check(project=1, tasks=(1,), commit="c", tree="1" * 40, command=HOSTILE, started_at=board.now)
    await board.store.write(partial(begin_check, draft=draft))
    await board.store.write(partial(end_check, draft=draft, outcome=Outcome(Exit(0), HOSTILE)))
    asking = await board.start(title=HOSTILE)
    await asking.do("ask", question=HOSTILE)
    await asking.exit()
    return {form: (await board.here("report", form=form))["text"] for form in ("short", "text", "markdown", "html")}


async def test_titles_claims_questions_and_output_stay_text_in_every_form(written):
    for form, text in written.items():
        assert not set(text) & set("\x1b\x07\u202e\r"), form
        assert form == "html" or "\n# Forged" not in text
    assert written["text"].count(MARKUP) == 2

    markdown = Page(MarkdownIt().enable("table").render(written["markdown"]))
    assert markdown.text.count(MARKUP) == 4
    assert not {"script", "img", "a", "b"} & set(markdown.tags)

    html = Page(written["html"])
    assert html.text.count(MARKUP) == 6
    assert not {"script", "img", "link"} & set(html.tags)
