package commit

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/shuffled/shuffled/internal/data/store"
)

// errTaken means that another job claimed the output first.
var errTaken = errors.New("the output keeps being taken by others")

// A claim is a job's exclusive right to an output folder. It is stored in that folder, and never changes.
type claim struct {
	// Job is the job's ID. It is empty if the claim cannot be read, as when another program made the _temporary folder.
	Job string `json:"job"`
	// Nonce is random. It tells this claim from one that a late plan task of the same job makes after the job has ended.
	Nonce string `json:"nonce"`
	// Made counts the folders that were created for the claim, and that an abort removes: the output, its parent, and so on.
	Made int `json:"made,omitempty"`
	// Unmarked leaves out _SUCCESS.
	Unmarked bool `json:"unmarked,omitempty"`
	// KeepOtherFolders replaces only the sub-folders that get new parts.
	KeepOtherFolders bool `json:"keep_other_folders,omitempty"`
	// Run is the process that runs the job by itself, and whose death ends the job. A cluster's job has none.
	Run *process `json:"run,omitempty"`
	// Cluster is the ID of the cluster that runs the job, and that can be asked whether the job has ended.
	Cluster string `json:"cluster,omitempty"`
	// File is the name of the output file, beside the claimed folder, if the job writes one.
	File string `json:"file,omitempty"`
	// Aside is set if the job has a second output. In that output's own claim, Main is the path of the main one.
	Aside *asideClaim `json:"aside,omitempty"`
	Main  string      `json:"main,omitempty"`
}

// An outcome says what becomes of a claim's job. It changes once, from pending to committed or aborted.
type outcome string

const (
	pending   outcome = "pending"
	committed outcome = "committed"
	aborted   outcome = "aborted"
)

// A committer has the operations of the commit protocol for one output in one kind of store. Output calls them in order.
// Each may be repeated, interrupted, or run by two attempts at once. Paths are within the store.
type committer interface {
	// readClaim returns the claim on the output, and claimOf returns it only if it is the job's. Both return nil for none.
	readClaim(ctx context.Context) (*claim, error)
	claimOf(ctx context.Context, job string) (*claim, error)
	// acquire stores the claim and makes its staging folder, or fails with errTaken.
	acquire(ctx context.Context, c *claim, overwrite bool) error

	// stage starts a part that will be published in dir. It fails with fs.ErrNotExist if the job has no claim.
	stage(ctx context.Context, job, dir string, part File) (partWriter, error)
	// syncStaged makes the names of all finished parts durable.
	syncStaged(ctx context.Context, job string) error
	// discard removes a finished part that will not be published.
	discard(ctx context.Context, job string, part File) error
	// writeManifest stores a list of parts under a name in the staging folder, whole and durably. readManifest returns it.
	writeManifest(ctx context.Context, job, name string, parts []File) error
	readManifest(ctx context.Context, job, name string) ([]File, error)
	// publishStep makes staged parts readable in dir, which is within the staging folder.
	publishStep(ctx context.Context, job, dir string, parts []File) error
	// isPublished reports whether this very part is in dir.
	isPublished(ctx context.Context, dir string, part File) (bool, error)
	// join stages the claim's output file, made of parts that were staged for dir. It calls progress as it goes.
	join(ctx context.Context, c *claim, dir string, parts []File, progress func()) (File, error)
	// restrict takes from group and others the permissions on a staged part that allowed does not give them.
	restrict(ctx context.Context, job string, part File, allowed fs.FileMode) error

	// checkParts fails if replace could not publish these parts.
	checkParts(ctx context.Context, c *claim, parts []File) error
	// commit and abort set the outcome, unless it is set already. commit also records the parts for committedParts.
	commit(ctx context.Context, c *claim, parts []File) error
	abort(ctx context.Context, c *claim) error
	readOutcome(ctx context.Context, c *claim) (outcome, error)
	committedParts(ctx context.Context, c *claim) ([]File, error)
	// syncOutcome makes the outcome durable.
	syncOutcome(ctx context.Context, c *claim) error
	// replace puts the parts in place of the old output. It removes the old _SUCCESS first, and writes the new one last.
	replace(ctx context.Context, c *claim, parts []File) error
	// release removes the staging folder and the claim.
	release(ctx context.Context, c *claim, result outcome) error
	// removeLeftovers removes what an interrupted acquire or release of a job left behind; of any job, if job is empty.
	removeLeftovers(ctx context.Context, job string) error
}

// A partWriter fills a staged part. The caller ends with either finish or Discard.
type partWriter interface {
	io.Writer
	// finish makes the part's bytes durable, and returns its File.Version.
	finish() (version string, err error)
	Discard()
}

// stagingDir returns a job's staging folder within an output.
func stagingDir(output, job string) string { return store.Join(output, store.TemporaryName+"/"+job) }

// manifestPath returns where a job's manifest of that name lies.
func manifestPath(output, job, name string) string {
	return store.Join(stagingDir(output, job), name+".manifest")
}
