package commit

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/store"
)

// errTaken says that somebody else got to the output first.
var errTaken = errors.New("the output keeps being taken by others")

// A claim is a job's exclusive right to an output folder. It is stored there, and never changes.
type claim struct {
	// Job is empty if the claim cannot be read, as when another program made it.
	Job string `json:"job"`
	// Nonce tells this claim from one that a late plan of the same job makes again.
	Nonce string `json:"nonce"`
	// Made counts the folders that the claim brought with it: the output, its parent, and so on.
	Made     int  `json:"made,omitempty"`
	Unmarked bool `json:"unmarked,omitempty"`
	// Run is the process whose death ends the job. A cluster's job has none.
	Run *process `json:"run,omitempty"`
	// Cluster is the ID of the cluster that runs the job, and so knows when it has ended.
	Cluster string `json:"cluster,omitempty"`
}

// A verdict is what becomes of a claim. It goes from pending to one of the others, once.
type outcome string

const (
	pending   outcome = "pending"
	committed outcome = "committed"
	aborted   outcome = "aborted"
)

// A receipt identifies a staged part.
type receipt struct {
	Name string `json:"name"`
	// ID names it in the staging folder, and Proof tells it from any other part of that name once it is published.
	ID    string `json:"id"`
	Proof string `json:"proof"`
}

func (r receipt) String() string { return r.Name + "/" + r.ID + "/" + r.Proof }

// noPart, followed by the claim's nonce, is the receipt of a task that has no part.
const noPart = "/"

// madeUnder reports whether the tasks that have no part ran under this claim. A part shows that by being staged there.
func ranUnder(c *claim, texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return strings.HasPrefix(text, noPart) && text != noPart+c.Nonce })
}

func parseReceipts(texts []string) ([]receipt, error) {
	var parts []receipt
	names := map[string]bool{}
	for _, text := range texts {
		if text == "" || strings.HasPrefix(text, noPart) {
			continue
		}
		fields := strings.Split(text, "/")
		if len(fields) != 3 || !validName(fields[0]) || !validName(fields[1]) {
			return nil, errors.New("a part's receipt is damaged")
		}
		if names[fields[0]] {
			return nil, errors.New("two tasks wrote a part named " + fields[0])
		}
		names[fields[0]] = true
		parts = append(parts, receipt{fields[0], fields[1], fields[2]})
	}
	return parts, nil
}

// validName reports whether name is one element of a path, and none of the protocol's own.
func validName(name string) bool {
	return name != "" && name != "." && name != ".." && name != store.SuccessName &&
		!strings.HasPrefix(name, store.TemporaryName) && !strings.ContainsAny(name, "/\x00")
}

// A committer is the steps of publishing, for one output in one kind of store. Each step may be repeated, cut off,
// or run beside a twin. Output puts them in order.
type committer interface {
	// holder returns the claim on the output, and claimOf returns it only if it is the job's. Both return nil for none.
	readClaim(ctx context.Context) (*claim, error)
	claimOf(ctx context.Context, job string) (*claim, error)
	// acquire makes the claim and its staging folder, or fails with errTaken.
	acquire(ctx context.Context, c *claim, overwrite bool) error

	// stage starts a part that will be published in dir. It fails with fs.ErrNotExist if the job has no claim.
	stage(ctx context.Context, job, dir, name string) (partWriter, error)
	// gather publishes an intermediate step's parts in dir, which is within the staging folder.
	publishStep(ctx context.Context, job, dir string, parts []receipt) error
	// published reports whether a part is in dir.
	isPublished(ctx context.Context, dir string, part receipt) (bool, error)

	readOutcome(ctx context.Context, c *claim) (outcome, error)
	// commit checks the parts and records them. It and abort set the outcome, unless there is one.
	commit(ctx context.Context, c *claim, parts []receipt) error
	abort(ctx context.Context, c *claim) error
	// committedParts returns what commit recorded.
	committedParts(ctx context.Context, c *claim) ([]receipt, error)
	// replace puts the parts in place of the earlier output, with _SUCCESS out first and in last.
	replace(ctx context.Context, c *claim, parts []receipt) error
	// release removes the staging folder and the claim.
	release(ctx context.Context, c *claim, v outcome) error
	// sweep removes what a cut-off acquire or release of a job left behind; of any job, if job is empty.
	removeLeftovers(ctx context.Context, job string) error
}

// A partWriter fills a staged part. Exactly one of its other methods is called.
type partWriter interface {
	Write(p []byte) (int, error)
	finish() (receipt, error)
	Discard()
}

// stagingDir returns a job's staging folder within an output.
func stagingDir(output, job string) string { return store.Join(output, store.TemporaryName+"/"+job) }
