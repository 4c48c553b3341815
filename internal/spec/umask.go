package spec

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
)

// FileRules say how a job's new files and folders are created. A zero field leaves the choice to the store.
type FileRules struct {
	Umask string // as ParseUmask takes it
	// Replication is the number of copies in HDFS.
	Replication int
	S3          S3Rules
}

// ParseUmask returns the permissions that a umask takes away. As in Hadoop, it is octal (027), or lists what is
// allowed (u=rwx,g=rx,o=).
func ParseUmask(text string) (fs.FileMode, error) {
	if bits, err := strconv.ParseUint(text, 8, 9); err == nil {
		return fs.FileMode(bits), nil
	}
	var allowed fs.FileMode
	for clause := range strings.SplitSeq(text, ",") {
		clause = strings.TrimSpace(clause)
		at := strings.IndexAny(clause, "=+-")
		if at < 0 || strings.Trim(clause[:at], "ugoa") != "" || strings.Trim(clause[at+1:], "rwx") != "" {
			return 0, errors.New("want a umask such as 027 or u=rwx,g=rx,o=")
		}
		var who, what fs.FileMode
		for i := range 3 {
			if at == 0 || strings.ContainsAny(clause[:at], "a"+"ogu"[i:i+1]) {
				who |= 0o7 << (3 * i)
			}
			if strings.Contains(clause[at:], "xwr"[i:i+1]) {
				what |= 0o111 << i
			}
		}
		switch clause[at] {
		case '=':
			allowed = allowed&^who | who&what
		case '+':
			allowed |= who & what
		case '-':
			allowed &^= who & what
		}
	}
	return fs.ModePerm &^ allowed, nil
}
