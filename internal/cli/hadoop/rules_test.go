package hadoop

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/store"
)

func TestCommandsAreCutWithoutAShell(t *testing.T) {
	for text, want := range map[string][]string{
		`sh -c "a | b"`: {"sh", "-c", "a | b"},
		`--o="a b"`:     {"--o=", "a b"},
		`a'b c'd`:       {"a", "b c", "d"},
		`x '' y`:        {"x", "y"},
		`a\ b`:          {`a\`, "b"},
		"a\tb  \"c 'd":  {"a\tb", "c 'd"},
	} {
		if got := splitCommand(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func fieldsOf(separator, options string) keyFields {
	specs, _, err := parseKeySpecs(options, separator)
	return must(specs, err)
}

func TestKeyFieldHash(t *testing.T) {
	for _, test := range []struct {
		key, separator, options string
		want                    int32
	}{
		{"hello", "\t", "", 99162322},
		{"日本", "\t", "", 835047},
		{"é", "\t", "-k1,1", 2147481670},
		{"日本", "\t", "-k 1,1", 1303416866},
		{"a.b.c", ".", "-k1,2", 94741},
		{"a.b.c", ".", "-k1,1 -k2,2", 3105},
		{"a::b::c", "::", "-k2,2", 31*'b' + ':'},
		{"a", ".", "-k2", 0},
	} {
		if got := hashFields(fieldsOf(test.separator, test.options), []byte(test.key)) & math.MaxInt32; got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestKeyFieldOrder(t *testing.T) {
	for options, chains := range map[string][]string{
		"-n": {
			"-10 < -2 < -1 = -01 < -0 = 0 = 00 < abc = abd < .5 = 0.5 < 1 = 1.0 < 1e3 < 1.50 = 1.5 < 2",
			"1,000 < 2", "+5 < 3", "007 < 7 < 9 < 010 < 10 < 12 < 12a < 12b",
		},
		"-k1,1n -r":     {"9 < 10"},
		"-k1,1 -nr":     {"10 < 9"},
		"-rn":           {"10 < 9 < a"},
		"-k2n,2":        {"b < b:9 = a:9 < a:10"},
		"-k2,2r -k1.2r": {"ab:y < aa:y < ab:x < ab"},
	} {
		k := fieldsOf(":", options)
		order := func(key string) (encoded []byte) {
			for _, spec := range k {
				encoded = must(spec.Append(encoded, []byte(key)))
			}
			return encoded
		}
		for _, chain := range chains {
			for words := strings.Fields(chain); len(words) > 1; words = words[2:] {
				a, b := order(words[0]), order(words[2])
				if got := string("<=>"[bytes.Compare(a, b)+1]); got != words[1] {
					t.Errorf("%s: %s %s %s, want %s", options, words[0], got, words[2], words[1])
				}
				if got := k.Decode(append(a, words[0]...)); string(got) != words[0] {
					t.Errorf("%s: %s comes back as %q", options, words[0], got)
				}
			}
		}
	}
}

func TestJavaText(t *testing.T) {
	for x, want := range map[float64]string{
		3: "3.0", 0: "0.0", 0.001: "0.001", 1e-4: "1.0E-4", 9999999: "9999999.0", 1e7: "1.0E7", -1.25e21: "-1.25E21", math.Inf(-1): "-Infinity",
	} {
		if got := formatDouble(x); got != want || must(parseDouble([]byte(got))) != x {
			t.Errorf("%v is written as %s, want %s", x, got, want)
		}
	}
	for _, text := range []string{"", "inf", "1_0", "1,5", "0x10", "nan"} {
		if x, err := parseDouble([]byte(text)); err == nil {
			t.Errorf("%q was read as %v", text, x)
		}
	}
	for text, want := range map[string]string{"a\xffb": "a?b", "\xe6\x97a": "?a", "\xe6\x97": "?", "\xc0\x80": "??", "\xed\xa0\x80": "?", "\xf0\x9f\x98": "?"} {
		if got := strings.ReplaceAll(string(asJavaString([]byte(text))), "\uFFFD", "?"); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}

func TestPathsFollowTheDefaultFileSystem(t *testing.T) {
	t.Setenv("HADOOP_USER_NAME", "ann")
	t.Setenv("SHUFFLED_HDFS_ROOT", "/stand-in")
	t.Chdir("/")
	stores := store.New(store.Options{})
	defer stores.Close()
	for _, test := range []struct{ root, path, want string }{
		{"", "a", "/a"},
		{"file:///", "hdfs:///a", "/stand-in/a"},
		{"hdfs:///", "a", "/stand-in/user/ann/a"},
		{"hdfs://nn:8020/", "/a", "hdfs://nn:8020/a"},
		{"nn:8020", "a", "hdfs://nn:8020/user/ann/a"},
		{"hdfs://nn", "hdfs:/a", "hdfs://nn/a"},
		{"hdfs://nn", "hdfs:///a", "hdfs://nn/a"},
		{"hdfs://nn", "hdfs://other/a", "hdfs://other/a"},
		{"hdfs://nn", "file:/a", "/a"},
		{"s3a://bucket", "/a", "s3://bucket/a"},
	} {
		s := &session{conf: conf{"fs.defaultFS": test.root}, client: stores}
		if got, err := s.locate(test.path); got != test.want {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
	s := &session{conf: conf{"fs.defaultFS": "hdfs://nn", "dfs.user.home.dir.prefix": "/home"}}
	if got, err := s.locate("a"); got != "hdfs://nn/home/ann/a" {
		t.Errorf("with another prefix for home folders: got %q, %v", got, err)
	}
}
