"""The demo's repo, with a short git history in which one commit is to blame."""

import shutil
from pathlib import Path

from bot.paths import EXAMPLE
from bot.sources.git.command import Git

# Each folder of example/history holds the files that differ, at that commit, from those of example/repo.
_COMMITS = (
    ("first", "platform-team", "2026-12-18T09:12:00Z", "Add the supply cluster"),
    ("second", "edge-team", "2026-12-25T11:04:00Z", "Align contour with central (#412)"),
    ("", "platform-team", "2026-12-25T11:20:00Z", "Say who owns contour (#413)"),
)


def repo_with_history(folder: Path) -> Path:
    git = Git(str(folder))
    for earlier, author, date, subject in _COMMITS:
        shutil.copytree(EXAMPLE / "repo", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        if earlier:
            shutil.copytree(EXAMPLE / "history" / earlier, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        fields = {"NAME": author, "EMAIL": f"{author}@example.com", "DATE": date}
        env = {f"GIT_{role}_{name}": value for role in ("AUTHOR", "COMMITTER") for name, value in fields.items()}
        env |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        for command in (("init", "--quiet", "--template="), ("add", "--all"), ("commit", "--quiet", "-m", subject)):
            git.run(*command, env=env)
    return folder
