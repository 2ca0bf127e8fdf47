"""Reading runcompare.toml."""

import pytest

from bot.analysis.policy import Policy
from bot.projects import ProjectSettings
from handlers.startup.config import load_config
from storage.errors import UserError
from tests.support.command import run_command


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (
            "[projects.shop]\nmin_pas_rate = 0.9",
            "projects.shop.min_pas_rate is not a known key. Did you mean min_pass_rate?",
        ),
        ("[projects.shop]\nmin_pass_rate = 90", "projects.shop.min_pass_rate must be a number from 0 to 1"),
        ("[projects.shop]\nmax_cost = nan", "projects.shop.max_cost must be a number"),
        ("[projects.shop]\nmax_errors = true", "projects.shop.max_errors must be a whole number"),
        ('[defaults]\ncritical_checks = "safety"', "defaults.critical_checks must be a list of names"),
        ("[projects.shop.margins]\ncost = 0", "projects.shop.margins.cost must be a number above 0"),
        ("[projects.shop.margins]\nspeed = 0.1", "projects.shop.margins.speed is not a known key"),
        ("[project.shop]", "project is not a known key. Did you mean projects?"),
        ("[projects]\nmin_pass_rate = 0.9", "projects.min_pass_rate must be a table"),
        ("[projects.shop\n", "not valid TOML.*line 1"),
    ],
)
def test_a_mistake_in_the_file_names_the_key(tmp_path, toml, message):
    (tmp_path / "c.toml").write_text(toml)
    with pytest.raises(UserError, match=message.replace("?", r"\?")):
        load_config(tmp_path / "c.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_project_inherits_the_defaults(tmp_path, encoding):
    toml = (
        "[defaults]\r\nmax_errors = 1\r\nmargins.cost = 0.2\r\n[projects.Shop]\r\nmargins.pass_rate "
        "= 0.02\r\n"
    )
    (tmp_path / "c.toml").write_bytes(toml.encode(encoding))
    projects = load_config(tmp_path / "c.toml").projects
    assert (projects.get("shop").policy.margins, projects.get("shop").policy.max_errors) == (
        {"cost": 0.2, "pass_rate": 0.02},
        1,
    )
    assert projects.get("other").policy.margins == {"cost": 0.2}


def test_settings_are_validated_without_a_file_and_only_the_policy_is_stored():
    settings = ProjectSettings().updated({"max_errors": 1, "channels": ["C0123"], "map": {"id": "Question"}})
    assert (settings.channels, settings.map) == (("C0123",), (("id", "Question"),))
    assert (type(settings.policy), settings.policy) == (Policy, Policy(max_errors=1))
    with pytest.raises(UserError, match=r"^channels must be a list of channel ids"):
        settings.updated({"channels": ["general"]})


async def test_a_mistake_in_the_file_stops_the_service(idle_world):
    (idle_world.folder / "runcompare.toml").write_text("[projects.shop]\nmax_eror = 1")
    done = await run_command("serve", cwd=idle_world.folder, env=idle_world.environment)
    assert (done.code, "projects.shop.max_eror" in done.err) == (2, True)
