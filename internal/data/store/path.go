package store

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/shuffled/shuffled/internal/spec"
)

// HDFSRootVariable is the environment variable that names a folder or URL to use for hdfs:/// when no name node is configured.
const HDFSRootVariable = "SHUFFLED_HDFS_ROOT"

var urlStart = regexp.MustCompile(`^(?i:[a-z][a-z0-9+.-]*://|file:/|hdfs:/)`)

// IsURL reports whether a path, as a user wrote it, starts with a scheme.
func IsURL(written string) bool { return urlStart.MatchString(written) }

// Resolve turns a path, a glob or a URL, as a user wrote it, into one that means the same on every node.
// It makes plain paths absolute, turns file:// into a plain path and s3a:// into s3://, and replaces hdfs:///
// with the configured name node or its stand-in. A URL's path is taken as it is, with no percent-decoding.
func Resolve(written string) (string, error) {
	switch {
	case written == "":
		return "", spec.Failf(spec.CauseRequest, "a path is empty")
	case !utf8.ValidString(written) || strings.Contains(written, "\x00"):
		return "", spec.Failf(spec.CauseRequest, "the path %q is not UTF-8 text", written)
	case !IsURL(written):
		return absolute(written)
	}
	scheme, rest, _ := strings.Cut(written, ":")
	var host string
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		host, rest, _ = strings.Cut(after, "/")
	}
	rest = path.Clean("/" + rest)

	switch scheme = strings.ToLower(scheme); {
	// In s3://KEY:SECRET@BUCKET, a slash in the secret ends the host before the @, so a colon is refused too.
	case strings.Contains(host, "@"), strings.HasPrefix(scheme, "s3") && strings.Contains(host, ":"):
		return "", spec.Failf(spec.CauseRequest, "a %s:// URL may not hold a user, a key or S3's address: each node has its own settings for those", scheme)
	case scheme == "file" && (host == "" || host == "localhost"):
		return rest, nil
	case scheme == "file":
		return "", spec.Failf(spec.CauseRequest, "%s names a host: write file:///PATH, or node://NAME/PATH for a node's share", written)
	case scheme == "hdfs" && host == "":
		return resolveDefaultHDFS(rest)
	case scheme == "s3a":
		scheme = "s3"
	case scheme != "s3" && scheme != "hdfs" && scheme != "node":
		return "", unknownScheme(written)
	}
	if host == "" {
		return "", spec.Failf(spec.CauseRequest, "%s names no bucket or node: write s3://BUCKET/PATH or node://NAME/PATH", written)
	}
	return scheme + "://" + host + rest, nil
}

// absolute makes a path absolute. It lets the file system resolve ".." where it can, since link/.. is the parent of the link's target.
func absolute(written string) (string, error) {
	if i := strings.LastIndex("/"+written+"/", "/../"); i >= 0 {
		head, tail := written[:i+2], written[i+2:]
		if !filepath.IsAbs(head) {
			dir, err := os.Getwd()
			if err != nil {
				return "", err
			}
			head = dir + "/" + head
		}
		if dir, err := filepath.EvalSymlinks(head); err == nil {
			return filepath.Join(dir, tail), nil
		}
	}
	return filepath.Abs(written)
}

func resolveDefaultHDFS(within string) (string, error) {
	conf, err := loadHadoopConf()
	if err != nil {
		return "", err
	}
	if service := defaultNameService(conf); service != "" {
		return "hdfs://" + service + within, nil
	}
	root := os.Getenv(HDFSRootVariable)
	if root == "" || strings.HasPrefix(strings.ToLower(root), "hdfs:") {
		return "", spec.Failf(spec.CauseRequest,
			"no name node is configured for hdfs://%s: set HADOOP_CONF_DIR, or set %s to a folder, a node:// or an s3:// place that stands in for HDFS",
			within, HDFSRootVariable)
	}
	root, err = Resolve(root)
	if err != nil || within == "/" {
		return root, err
	}
	return Join(root, within[1:]), nil
}

func unknownScheme(path string) error {
	return spec.Failf(spec.CauseRequest, "%s is in no known store: use a plain path, node://, s3:// or hdfs://", path)
}

// IsPlain reports whether a resolved path is in this machine's file system.
func IsPlain(path string) bool { return strings.HasPrefix(path, "/") }

// Join returns the path of name, which may hold slashes, within dir.
func Join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// Base returns a path's last element, or "" for a store's root.
func Base(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// Dir returns the folder that holds path. A store's root is its own.
func Dir(path string) string {
	root, within := SplitRoot(path)
	return root + within[:max(1, strings.LastIndexByte(within, '/'))]
}

// SplitRoot cuts s3://bucket/a/b into s3://bucket and /a/b. A plain path's root is empty.
func SplitRoot(path string) (root, within string) {
	scheme, rest, isURL := strings.Cut(path, "://")
	if IsPlain(path) || !isURL {
		return "", path
	}
	host, within, _ := strings.Cut(rest, "/")
	return scheme + "://" + host, "/" + within
}

// Inside reports whether path is dir or lies below it.
func Inside(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, Join(dir, ""))
}

// IsHidden reports whether a name is one that jobs do not read, such as _SUCCESS.
func IsHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }
