package store_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/commit"
	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func useHadoopConf(t *testing.T, properties ...string) {
	dir, xml := t.TempDir(), ""
	for pair := range slices.Chunk(properties, 2) {
		xml += "<property><name>" + pair[0] + "</name><value>" + pair[1] + "</value></property>"
	}
	Must(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte("<configuration>"+xml+"</configuration>"), 0o600))
	t.Setenv("HADOOP_CONF_DIR", dir)
	t.Setenv("HADOOP_HOME", "")
}

func TestResolve(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	t.Chdir(dir)
	Must(t, os.MkdirAll("far/away", 0o700))
	Must(t, os.Symlink("far/away", "link"))
	useHadoopConf(t, "fs.defaultFS", "file:///")
	t.Setenv(HDFSRootVariable, "stand-in/")
	for written, want := range map[string]string{
		"in/*.txt":              dir + "/in/*.txt",
		"./a//b/":               dir + "/a/b",
		"a:b":                   dir + "/a:b",
		"link/../x":             dir + "/far/x",
		"link/..":               dir + "/far",
		"none/../x":             dir + "/x",
		"file:///a/b%20c":       "/a/b%20c",
		"file:/a":               "/a",
		"S3A://bucket/a/?.gz#1": "s3://bucket/a/?.gz#1",
		"s3://bucket":           "s3://bucket/",
		"node://*/logs/../x/":   "node://*/x",
		"hdfs://nn:9000/a":      "hdfs://nn:9000/a",
		"hdfs:///user/../../a":  dir + "/stand-in/a",
		"hdfs:/":                dir + "/stand-in",
	} {
		got, err := Resolve(written)
		if again, _ := Resolve(got); got != want || again != want {
			t.Errorf("%s resolves to %q, %v, and that to %q; want %q", written, got, err, again, want)
		}
	}

	t.Setenv(HDFSRootVariable, "s3a://bucket")
	if got, err := Resolve("hdfs:///a"); got != "s3://bucket/a" {
		t.Errorf("with a bucket as the stand-in: %q, %v", got, err)
	}
	useHadoopConf(t, "fs.defaultFS", " hdfs://prod/ ")
	if got, err := Resolve("hdfs:///a"); got != "hdfs://prod/a" {
		t.Errorf("with a name service: %q, %v", got, err)
	}
}

func TestUnresolvedPathIsRefused(t *testing.T) {
	_, err := New(Options{}).Expand(t.Context(), "in/*", Selection{})
	WantFailure(t, err, spec.CauseRequest, "absolute")
	WantFailure(t, commit.New(New(Options{}), newJob("job", "out", false)).Claim(t.Context()), spec.CauseRequest, "absolute")
}

func TestResolveRefuses(t *testing.T) {
	useHadoopConf(t)
	t.Setenv(HDFSRootVariable, "")
	for written, mention := range map[string]string{
		"": "empty", "a\xff": "UTF-8", "gs://b/a": "no known store", "s3:///a": "no bucket", "file://host/a": "names a host",
		"hdfs:///a": HDFSRootVariable, "s3a://id:hush@bucket/a": "may not hold", "s3a://id:hush/hush@bucket/a": "may not hold",
	} {
		_, err := Resolve(written)
		WantFailure(t, err, spec.CauseRequest, mention)
		if strings.Contains(err.Error(), "hush") {
			t.Errorf("%v repeats a secret", err)
		}
	}
}
