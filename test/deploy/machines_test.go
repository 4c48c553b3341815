package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// A machine is what a file in deploy/ says of one node, in that file's own names and paths.
type machine struct {
	host      string
	args, env []string
	// files are laid on the machine. secretAt is where the cluster's secret is, or "" if the node must make it.
	files    map[string]string
	secretAt string
	// kept is the folder that outlives the process.
	kept string
	// probes are URLs, and check is a client's command line, that must succeed.
	probes, check []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A process plays a machine, with a folder for its root, and free ports of loopback for its own and the others'.
type process struct {
	machine
	cluster  *clustertest.Cluster
	root     string
	localize *strings.Replacer
}

var systemPath = regexp.MustCompile(`(^|[= ])/(etc|var|run)/`)

func (p process) local(text string) string {
	return p.localize.Replace(systemPath.ReplaceAllString(text, "${1}"+p.root+"/${2}/"))
}

func (p process) command(args []string) *exec.Cmd {
	command := p.cluster.Command()
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.root, "GORACE=atexit_sleep_ms=0"}
	for _, arg := range args {
		command.Args = append(command.Args, p.local(arg))
	}
	for _, variable := range p.env {
		command.Env = append(command.Env, p.local(variable))
	}
	return command
}

func (p process) write(path, content string) { p.cluster.Write(filepath.Join(p.host, path), content) }

// play starts the machines, has them run a job, and stops them as their supervisor would.
func play(t *testing.T, machines []machine) {
	c := clustertest.New(t)
	secret, err := os.ReadFile(c.Path("secret"))
	must(t, err)
	var addrs, hosts []string
	for _, m := range machines {
		addrs = append(addrs, clustertest.FreeAddr())
		hosts = append(hosts, m.host, addrs[len(addrs)-1])
	}
	var processes []process
	var stops []func() clustertest.Result
	for i, m := range machines {
		metrics := clustertest.FreeAddr()
		p := process{m, c, c.Path(m.host), strings.NewReplacer(append([]string{
			c.Path(m.host), c.Path(m.host), "0.0.0.0:7440", addrs[i], "0.0.0.0:9440", metrics, "127.0.0.1:9440", metrics,
		}, hosts...)...)}
		if said := p.local(fmt.Sprint(m.args, m.env, m.files)); strings.Contains(said, "0.0.0.0") {
			t.Fatalf("this test knows only the ports 7440 and 9440, and would listen beyond loopback: %s", said)
		}
		for path, content := range m.files {
			p.write(path, p.local(content))
		}
		if m.secretAt != "" {
			p.write(m.secretAt, string(secret))
		}
		// A client in a container finds its node at the default port, which a test may not take.
		p.env = append(p.env, "SHUFFLED_CLUSTER="+addrs[i])
		processes, stops = append(processes, p), append(stops, p.start(t))
	}

	client := processes[0]
	clientFlags := client.args[len(client.args)-2:]
	if clientFlags[0] != "--config" {
		clientFlags = nil
	}
	ask := func(args ...string) clustertest.Result {
		return c.Begin(client.command(append(args, clientFlags...)))()
	}
	c.Until(fmt.Sprint(len(machines), " nodes vote"), func() bool {
		var cluster spec.Cluster
		_ = json.Unmarshal([]byte(ask("nodes", "--json").Stdout), &cluster)
		return len(cluster.Nodes) == len(machines) && cluster.Tolerates == len(machines)/2
	})
	c.Write("words", "b a b\n")
	if result := ask("submit", "wordcount", "-i", "words", "-o", "counts"); result.Exit != 0 || c.Files("counts")["part-r-00000"] != "a\t1\nb\t2\n" {
		t.Errorf("the job gave %+v", result)
	}
	for _, p := range processes {
		p.verify(t)
	}
	for _, stop := range stops {
		if result := stop(); result.Exit != 0 {
			t.Errorf("after SIGTERM a node exits %d:\n%s", result.Exit, result.Stderr)
		}
	}
}

func (p process) start(t *testing.T) (stop func() clustertest.Result) {
	node := p.command(p.args)
	wait, ended := p.cluster.Begin(node), make(chan clustertest.Result, 1)
	go func() { ended <- wait() }()
	p.cluster.Until("node "+p.host+" has its data directory in "+p.kept+", which is kept", func() bool {
		if len(ended) > 0 {
			t.Fatalf("%q gives %+v", node.Args, <-ended)
		}
		_, err := os.Stat(filepath.Join(p.root, p.kept, "node.json"))
		return err == nil
	})
	return func() clustertest.Result {
		must(t, node.Process.Signal(syscall.SIGTERM))
		return <-ended
	}
}

func (p process) verify(t *testing.T) {
	for _, probe := range p.probes {
		p.cluster.Until(probe+" succeeds", func() bool {
			if p.local(probe) == probe {
				t.Fatalf("the node has no port for %s", probe)
			}
			response, err := http.Get(p.local(probe))
			must(t, err)
			defer response.Body.Close()
			if response.StatusCode == http.StatusNotFound {
				t.Fatalf("the node does not serve %s", probe)
			}
			return response.StatusCode == http.StatusOK
		})
	}
	if p.check != nil {
		if result := p.cluster.Begin(p.command(p.check))(); result.Exit != 0 {
			t.Errorf("the health check gives %+v", result)
		}
	}
}
