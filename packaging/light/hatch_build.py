"""Hatchling's hooks that derive shapes-env-light from shapes-env, so that nothing is declared twice."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilder
from hatchling.metadata.plugin.interface import MetadataHookInterface

HERE = Path(__file__).resolve().parent

# An sdist cannot reach above its own folder, so it carries a copy of what the whole project's wheel is built from.
COPY_IN_SDIST = "whole"
WHOLE = HERE / COPY_IN_SDIST if (HERE / COPY_IN_SDIST).is_dir() else HERE.parents[1]


class LightMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        whole = WheelBuilder(str(WHOLE)).metadata
        core = whole.core

        dependencies, for_training = [], []
        for line, requirement in core.dependencies_complex.items():
            if requirement.name in self.config["for-training"]:
                for_training.append(line)
            else:
                dependencies.append(line)

        extras = {"train": for_training}
        for name, lines in core.optional_dependencies.items():
            extras[name] = lines if name in self.config["extras-without-training"] else lines + for_training

        metadata.update(
            {
                "classifiers": core.classifiers,
                "dependencies": dependencies,
                "description": f"{core.description} Without torch.",
                "keywords": core.keywords,
                "optional-dependencies": extras,
                "readme": {"text": core.readme, "content-type": core.readme_content_type},
                "requires-python": core.requires_python,
                "scripts": core.scripts,
                "version": whole.version,
            }
        )


class SameFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise ValueError("shapes-env-light cannot be editable: it copies its files. Install it without -e.")

        whole = WheelBuilder(str(WHOLE))
        in_wheel = {file.path: file.distribution_path for file in whole.recurse_included_files()}
        if self.target_name == "wheel":
            build_data["force_include"].update(in_wheel)
            return
        for path in [*in_wheel, WHOLE / "pyproject.toml", WHOLE / whole.metadata.core.readme_path]:
            build_data["force_include"][str(path)] = str(COPY_IN_SDIST / Path(path).relative_to(WHOLE))
