"""The post for a file of several runs."""

import json

import pytest

from tests.support import promptfoo
from tests.support.world import block_of, table_of, text_of, title_of, versus


def grid(size, broken=0):
    return promptfoo.file(
        *(
            promptfoo.row(
                f"t{n}", promptfoo.assertion("contains", n >= broken + (size - p)), prompt=p, provider=f"m{p}"
            )
            for p in range(size)
            for n in range(60)
        )
    )


@pytest.mark.slow
async def test_a_matrix_is_ranked_and_set_against_the_one_before(world):
    await world.command("subscribe default changes")
    first = await world.answer_to(world.upload(grid(7), name="grid"))
    assert [row[0] for row in table_of(first)[1:]] == [f"{n + 1}. m{6 - n} (r{7 - n})" for n in range(7)]
    await world.store(grid(7), name="again")
    assert len([message for message in world.channel.messages if block_of(message, "table")]) == 1

    worse = await world.answer_to(world.upload(grid(7, broken=15), name="later"))
    assert title_of(worse) == "❌ 7 of 7 runs worse than before. m6 broke 15 of 60 items"
    assert table_of(worse)[1][-1] == "broke 15 of 60 items (r14)"
    assert versus(await world.answer_to(world.you.press(worse, "m6"))) == "later:m6 vs again:m6"


async def test_the_post_for_a_gated_matrix_gives_the_jobs_result(world):
    async def push(content, name):
        (world.folder / f"{name}.json").write_text(json.dumps(content))
        done = await world.cli("push", f"{name}.json", "--gate", "--channel", world.channel.id)
        await world.settle()
        return done.code, text_of([post for post in world.channel.posts if block_of(post, "table")][-1])

    code, text = await push(grid(2), "before")
    assert (code, "Gate inconclusive" in text) == (3, True)
    code, text = await push(grid(2, broken=15), "after")
    assert (code, "Gate failed" in text) == (1, True)
    assert "Each against its own baseline m1:  broke 15 of 60 items (r2)" in text
