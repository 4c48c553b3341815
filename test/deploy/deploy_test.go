package deploy

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/shuffled/shuffled/test/clustertest"
)

const folder = "../../deploy/"

var checkers = flag.Bool("checkers", false, "run systemd-analyze and docker-compose too")

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(folder + name)
	must(t, err)
	return string(text)
}

// after returns the rest of each line that starts with the prefix. There must be one.
func after(t *testing.T, text, prefix string) (rests []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`(?m)^`+prefix+`(.*)$`).FindAllStringSubmatch(text, -1) {
		rests = append(rests, match[1])
	}
	if rests == nil {
		t.Fatalf("no line starts with %q", prefix)
	}
	return rests
}

// silent runs a checker, which must have nothing to say.
func silent(t *testing.T, tool string, args ...string) {
	if !*checkers {
		t.Skip("`make test-install` runs this, since it needs a recent ", tool)
	}
	if output, err := exec.Command(tool, args...).CombinedOutput(); err != nil || len(output) > 0 {
		t.Errorf("%s: %v\n%s", tool, err, output)
	}
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	unit := filepath.Join(t.TempDir(), "shuffled.service")
	text := strings.ReplaceAll(read(t, "systemd/shuffled.service"), "/usr/local/bin/shuffled", clustertest.Binary(t))
	must(t, os.WriteFile(unit, []byte(text), 0o644))
	silent(t, "systemd-analyze", "verify", "--recursive-errors=no", unit)
}

func TestComposeAcceptsItsFile(t *testing.T) {
	silent(t, "docker-compose", "--file", folder+"compose.yaml", "config", "--quiet")
}

func TestTheUnitMakesACluster(t *testing.T) {
	unit, config := read(t, "systemd/shuffled.service"), read(t, "systemd/config.yaml")
	var settings struct{ Join []string }
	must(t, yaml.Unmarshal([]byte(config), &settings))
	var machines []machine
	for _, host := range settings.Join {
		machines = append(machines, machine{
			host: host, args: strings.Fields(after(t, unit, "ExecStart=")[0])[1:], kept: "/var/lib/" + after(t, unit, "StateDirectory=")[0],
			files: map[string]string{"/etc/shuffled/config.yaml": config}, secretAt: "/etc/shuffled/secret",
		})
	}
	play(t, machines)
}

// image is a container that is given nothing.
func image(t *testing.T) machine {
	dockerfile := read(t, "Dockerfile")
	m := machine{host: "container", env: after(t, dockerfile, "ENV "), kept: after(t, dockerfile, "VOLUME ")[0]}
	var entry []string
	must(t, json.Unmarshal([]byte(after(t, dockerfile, "ENTRYPOINT ")[0]), &entry))
	must(t, json.Unmarshal([]byte(after(t, dockerfile, "CMD ")[0]), &m.args))
	m.args = append(entry[slices.Index(entry, "shuffled")+1:], m.args...)
	return m
}

func TestTheImageMakesACluster(t *testing.T) { play(t, []machine{image(t)}) }

func TestComposeMakesACluster(t *testing.T) {
	var compose struct {
		Services map[string]struct {
			Command, Secrets, Volumes []string
			Environment               map[string]string
			Healthcheck               struct{ Test []string }
		}
	}
	must(t, yaml.Unmarshal([]byte(read(t, "compose.yaml")), &compose))
	var machines []machine
	for name, service := range compose.Services {
		m := image(t)
		m.host, m.args, m.secretAt, m.check = name, service.Command, "/run/secrets/"+service.Secrets[0], service.Healthcheck.Test[2:]
		if !slices.Contains(service.Volumes, name+":"+m.kept) {
			t.Errorf("%s has no volume of its own at %s", name, m.kept)
		}
		for key, value := range service.Environment {
			m.env = append(m.env, key+"="+value)
		}
		machines = append(machines, m)
	}
	play(t, machines)
}

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type statefulSet struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		Template    struct {
			Spec struct {
				Containers []struct {
					Args []string
					Env  []struct {
						Name, Value string
						From        map[string]map[string]string `yaml:"valueFrom"`
					}
					Readiness probe               `yaml:"readinessProbe"`
					Liveness  probe               `yaml:"livenessProbe"`
					Mounts    []map[string]string `yaml:"volumeMounts"`
				}
			}
		}
	}
}

func TestTheStatefulSetMakesACluster(t *testing.T) {
	var set statefulSet
	for documents := yaml.NewDecoder(strings.NewReader(read(t, "kubernetes.yaml"))); set.Kind != "StatefulSet"; {
		must(t, documents.Decode(&set))
	}
	container, mounts := set.Spec.Template.Spec.Containers[0], map[string]string{}
	for _, mount := range container.Mounts {
		mounts[mount["name"]] = mount["mountPath"]
	}
	var machines []machine
	for i := range set.Spec.Replicas {
		m, pod := image(t), fmt.Sprint(set.Metadata.Name, "-", i)
		m.host, m.kept, m.secretAt = pod+"."+set.Spec.ServiceName, mounts["data"], path.Join(mounts["secret"], "secret")
		args := strings.Join(container.Args, " ")
		for _, variable := range container.Env {
			value := variable.Value + map[string]string{"metadata.name": pod, "status.podIP": "127.0.0.1"}[variable.From["fieldRef"]["fieldPath"]]
			m.env, args = append(m.env, variable.Name+"="+value), strings.ReplaceAll(args, "$("+variable.Name+")", value)
		}
		m.args = strings.Fields(args)
		for _, probe := range []probe{container.Readiness, container.Liveness} {
			m.probes = append(m.probes, "http://0.0.0.0:"+probe.HTTPGet.Port+probe.HTTPGet.Path)
		}
		machines = append(machines, m)
	}
	play(t, machines)
}
