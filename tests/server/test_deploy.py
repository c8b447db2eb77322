"""The Dockerfile, the compose file and the Kubernetes manifests, as far as they can be checked with no containers."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import kubernetes_validate
import pytest
import yaml

from sayable_server.server import DRAIN_SECONDS
from sayable_server.settings import DEFAULT_MODEL, Settings, load
from tests.support.calls import ask, stream, text_of
from tests.support.environments import ROOT, VLLM_VERSION
from tests.support.fake_engine import FakeEngine, says
from tests.support.programs import program
from tests.support.servers import clean_environment, serve

DEPLOY = ROOT / "server" / "deploy"
KEYS = {"SAYABLE_API_KEY": "caller", "SAYABLE_ADMIN_KEY": "operator", "GRAFANA_PASSWORD": "viewer"}


def instructions(stage, keyword):
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    (body,) = re.findall(rf"^FROM \S+ AS {stage}$(.*?)(?=^FROM |\Z)", text, re.MULTILINE | re.DOTALL)
    return re.findall(rf"^{keyword} (.*)", body, re.MULTILINE)


def image_variables(stage):
    return dict(pair.split("=", 1) for line in instructions(stage, "ENV") for pair in line.split())


def settings_from(variables, monkeypatch):
    """What a gateway makes of these variables, in its image."""
    for name, value in (image_variables("gateway") | variables).items():
        if name.startswith("SAYABLE_"):
            assert name.removeprefix("SAYABLE_").lower() in Settings.model_fields
            monkeypatch.setenv(name, value)
    settings = load(Settings, {})
    settings.check()
    return settings


def copy_context(folder):
    """The files that `.dockerignore` lets into a build."""
    folder.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)


@pytest.mark.slow
@pytest.mark.parametrize(("installs", "starts"), [("build", "gateway"), ("vllm", "vllm")])
def test_an_images_install_start_and_health_commands_work(tmp_path, installs, starts):
    def moved(text):
        return re.sub(r"(?<![\w/])(?=/(source|opt|usr/local/bin)\b)", str(tmp_path), text)

    # A base image has Python, and vLLM's also has uv.
    programs = tmp_path / "usr" / "local" / "bin"
    programs.mkdir(parents=True)
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    (programs / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    path = f"{programs}{os.pathsep}{os.defpath}"
    bare = clean_environment() | {"PATH": path, "PYTHONPATH": ""}
    copy_context(tmp_path / "source")
    (install,) = [line for line in instructions(installs, "RUN") if line.startswith("--mount")]
    install = re.sub(r" --no-cache\S*", "", install)  # That only keeps the downloads out of the image.
    subprocess.run(moved(install.split(maxsplit=1)[1]), shell=True, check=True, env=bare, cwd=tmp_path)

    variables = {name: moved(value).replace("$PATH", path) for name, value in image_variables(starts).items()}
    entry, arguments = (json.loads(instructions(starts, keyword)[0]) for keyword in ("ENTRYPOINT", "CMD"))
    assert (arguments, instructions(starts, "USER")) == (["serve"], ["2000:0"])
    with FakeEngine(DEFAULT_MODEL) as engine:
        variables = bare | variables | {"SAYABLE_UPSTREAM": engine.url, "SAYABLE_DATA_DIR": str(tmp_path / "data")}
        keyless = subprocess.run([*entry, *arguments], env=variables, capture_output=True, text=True, timeout=60)
        assert "Set SAYABLE_API_KEY" in keyless.stderr

        with serve(tmp_path, command=entry, env=variables | KEYS) as server:
            engine.script = says("It is **ready**.")
            chunks = stream(server, ask(model=DEFAULT_MODEL), {"authorization": "Bearer caller"})
            assert text_of(chunks) == "It is ready."
            for page in ("/", "/console/static/vendor/uPlot.iife.min.js", "/openapi.json"):
                assert server.http.get(page).status_code == 200
            assert all(json.loads(line)["level"] for line in server.log.splitlines())
            health = instructions(starts, "HEALTHCHECK")[0].partition(" CMD ")[2]
            variables["SAYABLE_PORT"] = str(server.http.base_url.port)
            assert subprocess.run(health, shell=True, env=variables).returncode == 0
        assert subprocess.run(health, shell=True, env=variables, capture_output=True).returncode == 1
    assert server.process.returncode == 0


def compose_config(variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "--file", DEPLOY / "compose.yaml", "config"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_the_compose_file_is_valid_and_its_services_fit_together(monkeypatch):
    result = compose_config(KEYS)
    assert (result.returncode, result.stderr) == (0, "")
    services = yaml.safe_load(result.stdout)["services"]
    gateway, vllm = services["gateway"], services["vllm"]
    settings = settings_from(gateway["environment"], monkeypatch)
    assert settings.upstream == ["http://vllm:8000"]
    assert vllm["command"][0] == DEFAULT_MODEL
    assert vllm["image"].endswith(f":v{VLLM_VERSION}")
    assert vllm["image"] in (ROOT / "Dockerfile").read_text()

    mounts = {name: {mount["target"]: mount for mount in service["volumes"]} for name, service in services.items()}
    store = str(settings.data_dir / "adapters")
    assert mounts["gateway"][store]["source"] == mounts["vllm"][store]["source"]
    for mount in (mount for service in mounts.values() for mount in service.values() if mount["type"] == "bind"):
        assert Path(mount["source"]).exists()
    assert "ports" not in vllm
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}

    (scrape,) = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())["scrape_configs"]
    assert scrape["static_configs"] == [{"targets": [f"gateway:{settings.port}"]}]
    dashboard = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    (provider,) = yaml.safe_load((DEPLOY / "grafana" / "provider.yaml").read_text())["providers"]
    assert dashboard in mounts["grafana"]
    assert Path(dashboard).parent == Path(provider["options"]["path"])


@pytest.mark.parametrize("missing", KEYS)
def test_compose_has_no_default_key(missing):
    result = compose_config({name: key for name, key in KEYS.items() if name != missing})
    assert result.returncode == 1
    assert f"{missing} is missing a value: put a" in result.stderr


def test_the_manifests_are_valid_and_fit_together(monkeypatch):
    built = subprocess.run([program("kustomize"), "build", DEPLOY / "kubernetes"], capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")
    resources = list(yaml.safe_load_all(built.stdout))
    for resource in resources:
        kubernetes_validate.validate(resource, "1.37", strict=True)

    named = {(resource["kind"], resource["metadata"]["name"]): resource for resource in resources}
    gateways, engines = named["Deployment", "gateway"]["spec"], named["StatefulSet", "vllm"]["spec"]
    pod = gateways["template"]["spec"]
    (gateway,), (vllm,) = pod["containers"], engines["template"]["spec"]["containers"]
    secrets = {variable["name"]: variable["valueFrom"]["secretKeyRef"]["key"] for variable in gateway["env"]}
    settings = settings_from(
        named["ConfigMap", gateway["envFrom"][0]["configMapRef"]["name"]]["data"] | secrets, monkeypatch
    )

    hosts = [f"vllm-{number}.{engines['serviceName']}" for number in range(engines["replicas"])]
    assert [urlsplit(url).hostname for url in settings.upstream] == hosts
    assert vllm["image"].endswith(f":v{VLLM_VERSION}")
    for container in (gateway, vllm):
        store = next(mount for mount in container["volumeMounts"] if mount["name"] == "adapters")
        assert store["mountPath"] == str(settings.data_dir / "adapters")
    assert gateway["ports"][0]["containerPort"] == settings.port
    assert gateway["lifecycle"]["preStop"]["sleep"]["seconds"] + DRAIN_SECONDS < pod["terminationGracePeriodSeconds"]
