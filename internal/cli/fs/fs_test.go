package fs

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/store"
)

type files map[string]string

// world is a working folder, in which hdfs/ stands in for hdfs:/// and share/ is node://n1/share.
type world struct {
	*testing.T
	stores *store.Client
}

func newWorld(t *testing.T, initial files) world {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HADOOP_CONF_DIR", dir)
	t.Setenv(store.HDFSRootVariable, filepath.Join(dir, "hdfs"))
	w := world{T: t}
	w.must(os.Mkdir("hdfs", 0o777))
	w.must(os.Mkdir("share", 0o777))
	for path, content := range initial {
		w.must(os.MkdirAll(filepath.Dir(path), 0o777))
		w.must(os.WriteFile(path, []byte(content), 0o666))
	}
	node := httptest.NewTLSServer(store.ShareHandler([]store.Share{{Dir: filepath.Join(dir, "share")}}))
	t.Cleanup(node.Close)
	w.stores = store.New(store.Options{Peers: map[string]string{"n1": node.Listener.Addr().String()}, Transport: node.Client().Transport})
	t.Cleanup(func() { w.stores.Close() })
	return w
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) run(line string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = Run(w.Context(), strings.Fields(line), Env{Stdin: strings.NewReader("piped"), Stdout: &out, Stderr: &errs, Stores: w.stores})
	return out.String(), errs.String(), status
}

func (w world) succeeds(line, want string) {
	w.Helper()
	if stdout, stderr, status := w.run(line); stdout != want || stderr != "" || status != 0 {
		w.Errorf("%s: exit %d, stderr %q, stdout %q; want %q", line, status, stderr, stdout, want)
	}
}

func (w world) fails(line string, wantStatus int, want string) {
	w.Helper()
	if _, stderr, status := w.run(line); status != wantStatus || !strings.HasPrefix(stderr, want) || want == "" && stderr != "" {
		w.Errorf("%s: exit %d, stderr %q; want %d, %q", line, status, stderr, wantStatus, want)
	}
}

func (w world) holds(want files) {
	w.Helper()
	got := files{}
	w.must(filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		got[path] = string(content)
		return err
	}))
	if !maps.Equal(got, want) {
		w.Errorf("the files are %q, want %q", got, want)
	}
}

func gzipped(t *testing.T, content string) string {
	var packed strings.Builder
	w, err := codec.Compress(&packed, "gzip")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(w, content); err != nil || w.Close() != nil {
		t.Fatal("cannot pack")
	}
	return packed.String()
}

func TestARoundTripThroughEachStore(t *testing.T) {
	for _, root := range []string{"hdfs://", "node://n1/share", "share"} {
		t.Run(root, func(t *testing.T) {
			w := newWorld(t, files{"in/a": "aa", "in/sub/b": "b"})
			w.succeeds("-mkdir -p "+root+"/user/me", "")
			w.succeeds("-put in "+root+"/user/me/", "")
			w.succeeds("-put - "+root+"/user/me/c", "")
			w.succeeds("-touchz "+root+"/user/me/in/_SUCCESS", "")
			w.succeeds("-mv "+root+"/user/me/c "+root+"/user/me/in", "")
			w.succeeds("-cp "+root+"/user/me/in "+root+"/copy", "")
			w.succeeds("-cat "+root+"/copy/[ac]", "aapiped")
			w.succeeds("-du -s "+root+"/user", "8  8  "+root+"/user\n")
			w.succeeds("-ls -C "+root+"/c*/sub", root+"/copy/sub/b\n")
			w.succeeds("-copyToLocal "+root+"/copy out", "")
			w.succeeds("-rm -R -f -skipTrash "+root+"/*", "Deleted "+root+"/copy\nDeleted "+root+"/user\n")
			w.holds(files{"in/a": "aa", "in/sub/b": "b", "out/_SUCCESS": "", "out/a": "aa", "out/c": "piped", "out/sub/b": "b"})
		})
	}
}

func TestListing(t *testing.T) {
	w := newWorld(t, files{"hdfs/d/a b": "123", "hdfs/d/sub/\x1b[2J": strings.Repeat("x", 1536)})
	when := time.Date(2024, 3, 9, 7, 5, 0, 0, time.Local)
	w.must(os.Chmod("hdfs/d/a b", 0o640))
	w.must(os.Chtimes("hdfs/d/a b", when, when))
	w.must(os.Symlink("..", "hdfs/d/sub/up"))

	stdout, _, _ := w.run("-ls hdfs:///d/")
	want := `^Found 2 items\n-rw-r-----   1 \S+ \S+          3 2024-03-09 07:05 hdfs:///d/a b\nd\S{9}   - \S+ \S+          0 \S+ \d\d:\d\d hdfs:///d/sub\n$`
	if !regexp.MustCompile(want).MatchString(stdout) {
		t.Errorf("got %q", stdout)
	}
	w.succeeds("-ls -C -R hdfs/d", "hdfs/d/a b\nhdfs/d/sub\nhdfs/d/sub/\\x1b[2J\nhdfs/d/sub/up\n")
	w.succeeds("-ls -C -t hdfs/d", "hdfs/d/sub\nhdfs/d/a b\n")
	w.succeeds("-ls -C -S -r hdfs/d", "hdfs/d/sub\nhdfs/d/a b\n")
	w.succeeds("-ls -C -d hdfs/d", "hdfs/d\n")
	w.succeeds("-ls -C", "hdfs\nshare\n")
	w.succeeds("-ls share", "")
	w.succeeds("-du hdfs:///d", "3     3     hdfs:///d/a b\n1536  1536  hdfs:///d/sub\n")
	w.succeeds("-du -s -h hdfs/d/sub", "1.5 K  1.5 K  hdfs/d/sub\n")
}

func TestAFolderInS3IsListedWithThePresentTime(t *testing.T) {
	w := newWorld(t, nil)
	s3 := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(reply, `<ListBucketResult><CommonPrefixes><Prefix>sub/</Prefix></CommonPrefixes>
			<Contents><Key>a</Key><Size>1</Size><LastModified>2020-06-15T12:00:00Z</LastModified></Contents></ListBucketResult>`)
	}))
	defer s3.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": s3.URL, "AWS_REGION": "us-east-1", "AWS_CONFIG_FILE": "none", "AWS_SHARED_CREDENTIALS_FILE": "none",
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_SESSION_TOKEN": "",
	} {
		t.Setenv(name, value)
	}

	before := time.Now().Format(time.DateOnly)
	stdout, stderr, _ := w.run("-ls -t s3://bucket/")
	today := "(" + before + "|" + time.Now().Format(time.DateOnly) + ")"
	if want := `^Found 2 items\nd.* ` + today + ` \S+ s3://bucket/sub\n-.* 2020-06-1. \S+ s3://bucket/a\n$`; !regexp.MustCompile(want).MatchString(stdout) {
		t.Errorf("got %q, %q", stdout, stderr)
	}
}

func TestErrorsAreHadoopsAndChangeNothing(t *testing.T) {
	initial := files{"a": "a", "b": "b", "d/a": "old"}
	w := newWorld(t, initial)
	w.must(os.Symlink("d", "link"))
	for line, want := range map[string]string{
		"-ls hdfs:///no*":    "ls: `hdfs:///no*': No such file or directory\n",
		"-rm no":             "rm: `no': No such file or directory\n",
		"-rm d":              "rm: `d': Is a directory\n",
		"-rm -r hdfs:///":    "rm: `hdfs:///': Permission denied\n",
		"-cat d":             "cat: `d': Is a directory\n",
		"-mkdir d":           "mkdir: `d': File exists\n",
		"-mkdir -p a":        "mkdir: `a': Is not a directory\n",
		"-mkdir x/y":         "mkdir: `x/y': No such file or directory\n",
		"-touchz a":          "touchz: `a': Not a zero-length file\n",
		"-put a d":           "put: `d/a': File exists\n",
		"-put - b":           "put: `b': File exists\n",
		"-put a no/":         "put: `no/': No such file or directory\n",
		"-get a b no":        "get: `no': No such file or directory\n",
		"-cp a d/a b":        "cp: `b': Is not a directory\n",
		"-cp -f d/a link":    "cp: `d/a' to `link/a': are identical\n",
		"-cp d link/x":       "cp: `d' to `link/x': is a subdirectory of itself\n",
		"-mv a b":            "mv: `b': File exists\n",
		"-getmerge a no b":   "getmerge: `no': No such file or directory\n",
		"-getmerge d d/a":    "getmerge: `d/a': Is one of the files to merge\n",
		"-cat ftp://host/ab": "cat: ftp://host/ab is in no known store",
	} {
		w.fails(line, exitFailed, want)
	}
	for line, want := range map[string]string{
		"":              "Usage:",
		"ls":            "ls: Unknown command\nDid you mean -ls?",
		"-ls -z":        "-ls: Illegal option -z\nUsage: hadoop fs [generic options] -ls",
		"-mv a":         "-mv: Not enough arguments: expected 2 but got 1\n",
		"-test -e a b":  "-test: Too many arguments: expected 1 but got 2\n",
		"-test a":       "-test: No test flag given\n",
		"-test -e -d a": "-test: Only one test flag is allowed\n",
	} {
		w.fails(line, exitUsage, want)
	}
	w.succeeds("-rm -f no", "")
	w.succeeds("-rm -r link", "Deleted link\n")
	w.holds(initial)
}

func TestOneBadPathDoesNotStopTheRest(t *testing.T) {
	w := newWorld(t, files{"a": "a", "b": "b"})
	if stdout, _, status := w.run("-cat a no b"); stdout != "ab" || status != exitFailed {
		t.Errorf("got %q, exit %d", stdout, status)
	}
}

func TestTest(t *testing.T) {
	w := newWorld(t, files{"full": "x", "empty": ""})
	for _, yes := range []string{"-e full", "-e share", "-d share", "-f full", "-s full", "-z empty"} {
		w.succeeds("-test "+yes, "")
	}
	for _, no := range []string{"-e no", "-z no", "-d full", "-f share", "-s empty", "-z full"} {
		w.fails("-test "+no, exitFailed, "")
	}
}

func TestTextAndMerge(t *testing.T) {
	w := newWorld(t, files{
		"o/_SUCCESS": "", "o/.part-00000.crc": "crc", "o/part-00000": "1\n", "o/part-00001": "2\n", "o/sub/x": "x",
		"c/part-r-00000.csv.gz": gzipped(t, "h\n1\n"), "c/part-r-00001.csv.gz": gzipped(t, "h\n2\n"),
		"nameless": gzipped(t, "3\n"), "cut.gz": gzipped(t, "4\n")[:12],
	})
	w.succeeds("-getmerge o /dev/stdout", "1\n2\n")
	w.succeeds("-getmerge -nl -skip-empty-file o /dev/stdout", "1\n\n2\n\n")
	w.succeeds("-getmerge c merged.csv", "")
	w.succeeds("-cat merged.csv", "h\n1\n2\n")
	w.succeeds("-getmerge c merged.csv.gz", "")
	w.succeeds("-text merged.csv.gz nameless", "h\n1\n2\n3\n")
	w.succeeds("-text c/*", "h\n1\n2\n")
	w.fails("-text cut.gz", exitFailed, "text: cut.gz is cut off")
}

func TestMovingBetweenStoresKeepsWhatDidNotArrive(t *testing.T) {
	w := newWorld(t, files{"good/a": "a", "bad/b": "b"})
	w.must(syscall.Mkfifo("bad/pipe", 0o666))
	w.succeeds("-mv good node://n1/share", "")
	w.fails("-mv bad node://n1/share", exitFailed, "mv: `bad/pipe': Is not a regular file\nmv: `bad': Is kept")
	w.holds(files{"share/good/a": "a", "share/bad/b": "b", "bad/b": "b"})
}

func TestMovingAFolderIntoItselfThroughAShareLosesNothing(t *testing.T) {
	w := newWorld(t, files{"share/d/a": "a"})
	w.fails("-mv share/d node://n1/share/d/within", exitFailed, "mv: `share/d': Is kept, since it changed")
	w.holds(files{"share/d/a": "a", "share/d/within/a": "a"})
}

func TestForceAndPreserve(t *testing.T) {
	w := newWorld(t, files{"a": "new", "b": "old"})
	when := time.Unix(1e9, 0)
	w.must(os.Chmod("a", 0o751))
	w.must(os.Chtimes("a", when, when))
	w.succeeds("-cp -f -p a b", "")
	w.holds(files{"a": "new", "b": "new"})
	if info, err := os.Stat("b"); err != nil || info.Mode() != 0o751 || !info.ModTime().Equal(when) {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestAPrivateFileStaysPrivateInAnotherStore(t *testing.T) {
	w := newWorld(t, files{"dir/a": "secret"})
	when := time.Unix(1e9, 0)
	w.must(os.Chmod("dir/a", 0o400))
	w.must(os.Chtimes("dir/a", when, when))
	w.must(os.Chmod("dir", 0o700))
	w.succeeds("-put -p dir node://n1/share/put", "")
	w.succeeds("-get -p node://n1/share/put got", "")
	w.succeeds("-mv dir node://n1/share/moved", "")
	for _, dir := range []string{"share/put", "got", "share/moved"} {
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s is %v, %v", dir, info, err)
		}
		if info, err := os.Stat(dir + "/a"); err != nil || info.Mode() != 0o400 || !info.ModTime().Equal(when) {
			t.Errorf("%s/a is %v, %v", dir, info, err)
		}
	}
}

func TestReplacingAPrivateFileKeepsItPrivate(t *testing.T) {
	w := newWorld(t, files{"a": "new", "b": "old"})
	w.must(os.Chmod("b", 0o600))
	for _, line := range []string{"-put -f a b", "-getmerge a b"} {
		w.succeeds(line, "")
		if info, err := os.Stat("b"); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s leaves %v, %v", line, info, err)
		}
	}
}

func TestTextRefusesWhatOnlyHadoopDecodes(t *testing.T) {
	w := newWorld(t, files{"seq": "SEQ\x06\x19org", "avro": "Obj\x01\x04", "text": "SEQ\t1\n"})
	w.fails("-text seq", 1, "text: `seq': Is a SequenceFile")
	w.fails("-text avro", 1, "text: `avro': Is a SequenceFile or an Avro file")
	w.succeeds("-text text", "SEQ\t1\n")
}

func TestSafelyKeepsAFolderOfManyFiles(t *testing.T) {
	many := files{"d/one more": ""}
	for i := range safeRemoveLimit {
		many["d/sub/"+strconv.Itoa(i)] = ""
	}
	w := newWorld(t, many)
	w.fails("-rm -r -safely d", 1, "rm: `d': it holds more than 100 files")
	w.holds(many)
	w.succeeds("-rm -r -safely d/sub", "Deleted d/sub\n")
}

// interrupted is a pipe whose writer is ended by the same Ctrl-C as its reader.
type interrupted struct{ cancel func() }

func (i interrupted) Read(into []byte) (int, error) {
	i.cancel()
	return copy(into, "half"), io.EOF
}

func TestAnInterruptedPutLeavesNothing(t *testing.T) {
	w := newWorld(t, files{"a": "old"})
	ctx, cancel := context.WithCancel(t.Context())
	if status := Run(ctx, []string{"-put", "-f", "-", "a"}, Env{Stdin: interrupted{cancel}, Stderr: io.Discard, Stores: w.stores}); status != exitFailed {
		t.Errorf("exit %d", status)
	}
	w.holds(files{"a": "old"})
}
