package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

const s3Key = "shuffled-test"

// remote is three nodes, and a folder of theirs in a store that holds the input.
type remote struct {
	*clustertest.Cluster
	t    *testing.T
	root string
}

func startRemote(t *testing.T, c *clustertest.Cluster, root string, env ...string) remote {
	c.Env = env
	for range 3 {
		c.Add().Start()
	}
	c.Settle()
	c.Expect(0, "fs", "-mkdir", "-p", root)
	c.Expect(0, "fs", "-put", c.Write("in", randomLines(5000)), root+"/in")
	return remote{c, t, root}
}

// matchesRun compares an output in the store, stray files and all, with that of the same job on this machine's files.
func (r remote) matchesRun(output string, job ...string) {
	r.t.Helper()
	r.Expect(0, "fs", "-get", r.root+"/"+output, output)
	r.Job(slices.Concat([]string{"run"}, job, []string{"-i", "in", "-o", output + ".local"})...)
	sameFiles(r.t, r.Files(output), r.Files(output+".local"))
}

// loseTheLeaderDuringTheCommit runs a job until its publishing is caught in the act, and then kills the leader.
func (r remote) loseTheLeaderDuringTheCommit(job ...string) {
	for try := range 20 {
		output, leader := fmt.Sprint(job[0], try), r.Leader()
		id := r.Detach(append(job, "-i", r.root+"/in", "-o", r.root+"/"+output, "--split-size", "200KB")...)
		r.Await(id, "publishing begins", func(status spec.Status, attempts []spec.Attempt) bool {
			return status.State.Ended() || running(spec.KindPublish)(status, attempts)
		})
		r.signalWorkers(syscall.SIGSTOP)
		caught := r.Run("fs", "-test", "-e", r.root+"/"+output+"/_SUCCESS").Exit != 0
		if caught {
			leader.Kill()
		}
		r.signalWorkers(syscall.SIGCONT)
		r.Job("wait", id)
		r.matchesRun(output, job...)
		if caught {
			leader.Start() // The caller may kill another.
			r.Settle()
			return
		}
	}
	r.t.Fatal("publishing was never caught in the act")
}

// partitionedCopy writes 64 folders.
var partitionedCopy = []string{"copy", "--set", "first=line[:1]", "--partition-by", "first", "-r", "3"}

func TestPartitionedFoldersSurviveTheLeader(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	startRemote(t, c, c.Path("store")).loseTheLeaderDuringTheCommit(partitionedCopy...)
}

func (r remote) signalWorkers(signal syscall.Signal) {
	for _, node := range r.Nodes {
		if node.Running() {
			for _, worker := range clustertest.Family(node.PID())[1:] {
				_ = syscall.Kill(worker, signal)
			}
		}
	}
}

func TestFromHDFSIntoHDFS(t *testing.T) {
	conf := os.Getenv("SHUFFLED_TEST_HDFS")
	if conf == "" {
		t.Skip("skipped: needs the HDFS of scripts/test-stores.sh")
	}
	t.Parallel()
	r := startRemote(t, clustertest.New(t), "hdfs:///"+spec.NewJobID(), "HADOOP_CONF_DIR="+conf)
	r.loseTheLeaderDuringTheCommit("wordcount", "-r", "24")
	r.usesACache()
}

func TestFromS3IntoS3(t *testing.T) {
	if os.Getenv("SHUFFLED_TEST_S3") == "" {
		t.Skip("skipped: needs the S3 server of scripts/test-stores.sh")
	}
	t.Parallel()
	// This test restarts its server, so it has one of its own.
	c, state := clustertest.New(t), t.TempDir()
	const port = "7460"
	server := func(args ...string) {
		script := exec.Command(filepath.Join(clustertest.Root(), "scripts", "test-stores.sh"), args...)
		script.Env = append(os.Environ(), "SHUFFLED_TEST_STATE="+state, "SHUFFLED_TEST_PORT="+port)
		if output, err := script.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
	}
	t.Cleanup(func() { server("down") })
	server("up", "s3")
	r := startRemote(t, c, "s3://test/e2e",
		"AWS_ENDPOINT_URL_S3=http://127.0.0.1:"+port, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID="+s3Key, "AWS_SECRET_ACCESS_KEY="+s3Key)

	job := []string{"stream", "--mapper", gated(c), "--reducer", "cat", "-r", "2", "--split-size", "100KB"}
	id := r.Detach(append(job, "-i", r.root+"/in", "-o", r.root+"/restarted")...)
	r.Await(id, "a map runs", running(spec.KindMap))
	server("restart", "s3")
	r.Write("open", "")
	r.Job("wait", id)
	r.matchesRun("restarted", job...)

	r.loseTheLeaderDuringTheCommit("sort", "-r", "24")
	r.loseTheLeaderDuringTheCommit(partitionedCopy...)
	r.usesACache()

	s3, err := minio.New("127.0.0.1:"+port, &minio.Options{Creds: credentials.NewStaticV4(s3Key, s3Key, ""), Region: "us-east-1"})
	if err != nil {
		t.Fatal(err)
	}
	for upload := range s3.ListIncompleteUploads(t.Context(), "test", "", true) {
		t.Errorf("an upload is left: %s (%v)", upload.Key, upload.Err)
	}
	for _, node := range r.Nodes {
		_ = filepath.WalkDir(node.Dir, func(path string, _ fs.DirEntry, _ error) error {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), s3Key) {
				t.Errorf("the credentials are in %s", path)
			}
			return nil
		})
	}
}

func TestTeraSortOnThreeNodes(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	c.Job("submit", "teragen", "--rows", "100000", "-o", "rows")
	c.Job("submit", "terasort", "-i", "rows", "-o", "sorted", "-r", "3", "--split-size", "2MB")
	c.Job("submit", "teravalidate", "-i", "sorted", "-o", "report")
	mentions(t, joined(c.Files("report")), "checksum\tc327a1c42c28\n")
}
