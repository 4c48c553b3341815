package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// uv chooses among the wheels as if it ran on each platform. A few bytes stand in for the binary.
func TestEachPlatformGetsItsOwnWheel(t *testing.T) {
	if _, err := exec.LookPath("uv"); err != nil {
		t.Skip("this needs uv")
	}
	targets := map[string]string{
		"x86_64-manylinux_2_28": "linux/amd64", "x86_64-unknown-linux-musl": "linux/amd64", "aarch64-manylinux_2_28": "linux/arm64",
		"x86_64-apple-darwin": "darwin/amd64", "aarch64-apple-darwin": "darwin/arm64",
	}
	wheels := t.TempDir()
	for platform := range wheelPlatforms {
		name, packed, err := files{"bin/shuffled": []byte(platform)}.wheel(os.DirFS("../.."), "v1.2-3-gabc", platform)
		if err == nil {
			err = os.WriteFile(filepath.Join(wheels, name), packed, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for target, platform := range targets {
		prefix := t.TempDir()
		output, err := exec.Command("uv", "pip", "install", "--no-cache", "--no-index", "--no-deps", "--find-links", wheels,
			"--python-platform", target, "--target", prefix, "shuffled==1.2.post3+gabc").CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", target, err, output)
		}
		binary := filepath.Join(prefix, "bin/shuffled")
		_, err = exec.LookPath(binary)
		if content, _ := os.ReadFile(binary); err != nil || string(content) != platform {
			t.Errorf("%s got the binary %q: %v", target, content, err)
		}
		for _, name := range []string{"shuffled/__init__.py", "shuffled/py.typed"} {
			if _, err := os.Stat(filepath.Join(prefix, name)); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestPythonVersion(t *testing.T) {
	for described, want := range map[string]string{
		"bdc07e0a1b2c": "0+bdc07e0a1b2c", "123456789012": "0+123456789012", "bdc07e0-dirty": "0+bdc07e0.dirty", "1.2.0": "1.2.0",
		"v1.2.0-0-gabc": "1.2.0+gabc", "v1.2.0-3-gabc-dirty": "1.2.0.post3+gabc.dirty", "Nightly/7-1-gabc": "0+nightly.7.1.gabc",
	} {
		if got := pythonVersion(described); got != want {
			t.Errorf("%s gives %s, want %s", described, got, want)
		}
	}
}

func TestMetadataComesFromPyproject(t *testing.T) {
	const project = "[tool.ruff]\na = 1\n[project]\nname = 'n'\ndependencies = ['a>=1']\noptional-dependencies.x = ['b']\n"
	text, err := metadata(fstest.MapFS{"pyproject.toml": {Data: []byte(project)}}, "1")
	if want := "Requires-Dist: a>=1\nProvides-Extra: x\nRequires-Dist: b; extra == \"x\"\n"; !strings.HasSuffix(string(text), want) {
		t.Errorf("got %q, %v", text, err)
	}
	_, err = metadata(fstest.MapFS{"pyproject.toml": {Data: []byte(project + "license = 'MIT'\n")}}, "1")
	if err == nil || !strings.Contains(err.Error(), "project.license") {
		t.Errorf("an unknown key gives %v", err)
	}
}
