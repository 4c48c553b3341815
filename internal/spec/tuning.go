package spec

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"time"
)

// Tuning is Settings in typed form. Where a field says "0: …", zero leaves the choice to the engine.
type Tuning struct {
	Reducers  int  // AutoReducers, or 0 for a map-only step
	SplitSize Size // 0: from the input's size

	SortBuffer       Size    // 0: from the memory
	SpillAt          float64 // share of the sort buffer
	FanIn            int     // 0: from the memory and the open files
	CombineMinSpills int
	Compress         bool
	Codec            string // s2 or zstd

	Fetchers       int
	ConnectTimeout time.Duration
	ReadTimeout    time.Duration
	ReduceMemory   Size    // the pool; 0: PoolShare of the memory
	PoolShare      float64 // 0: all that the attempt can spare
	MergeAt        float64 // share of the pool
	SegmentShare   float64 // a segment above this share of the pool goes to disk
	KeepShare      float64 // share of the pool that may stay in memory during the reduce
	MemoryMerge    bool
	MemoryMergeAt  int // segments; 0: the fan-in

	MapAttempts       int
	ReduceAttempts    int
	MapSpeculative    bool
	ReduceSpeculative bool
	TaskTimeout       time.Duration // without progress; 0: none
	TaskMemory        Size          // 0: no limit
	StorageWait       time.Duration // for a store or a sharing node that does not answer

	JoinSmall      Size // a join's right input up to this size is read whole by every map
	SkipRecords    int
	SkipFiles      int
	S3InstanceRole bool

	Files FileRules
}

// AutoReducers derives the reducer count from the input's size.
const AutoReducers = -1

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
