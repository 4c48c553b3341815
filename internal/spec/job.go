// Package spec defines a job's description, settings, tasks and status: the plain data that clients, nodes and workers exchange. Start with
// job.go.
package spec

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Job describes a job completely: a node needs nothing else from the client but the blobs that it names.
type Job struct {
	ID string `json:"id"`
	// Key makes a submission repeatable, and Fingerprint tells a repeat from another job with that key. SetKey sets both.
	Key         string `json:"key,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Name        string `json:"name"`
	Steps       []Step `json:"steps"`
	Output      Output `json:"output"`
	// Aside is a second output folder, for the last step. It is claimed with the output, and published just before it.
	// It is overwritten if the output is, and its parts have the same format and limits.
	Aside    *Output           `json:"aside,omitempty"`
	Files    []File            `json:"files,omitempty"`
	Params   map[string]string `json:"params,omitempty"`
	Env      []string          `json:"env,omitempty"` // KEY=VALUE
	Settings Settings          `json:"settings,omitempty"`
	Cache    *Cache            `json:"cache,omitempty"`
	// PathChecks are files that a node must see exactly as the client does before it gets this job's tasks.
	PathChecks []PathCheck `json:"witnesses,omitempty"`
}

// Step is one map and, unless it has no reducers, one reduce. Steps run in order; the last writes the job's output.
type Step struct {
	Name    string       `json:"name"`
	Program Program      `json:"program"`
	Inputs  []Input      `json:"inputs"`
	Write   OutputFormat `json:"write,omitzero"`
	// Params and Settings override the job's.
	Params   map[string]string `json:"params,omitempty"`
	Settings Settings          `json:"settings,omitempty"`
	// About holds lines that tell the user how the step was planned. The explain command prints them.
	About []string `json:"about,omitempty"`
	// Cache is set once the step has been planned, if the job has a cache.
	Cache *StepCache `json:"cache,omitempty"`
	// Replaced marks a step whose work was discarded, and whose place the next one took. Users do not see it.
	Replaced bool `json:"replaced,omitempty"`
}

// Program names a step's code: a built-in job, or a binary that the job ships.
type Program struct {
	Builtin  string          `json:"builtin,omitempty"`
	Binaries map[string]Hash `json:"binaries,omitempty"` // by platform, such as linux/amd64
	// Step is the position of this step among the program's own.
	Step int `json:"step,omitempty"`
	// Config means something to the program alone.
	Config json.RawMessage `json:"config,omitempty"`
	// Plan is what the program decided when it expanded another step into this one. Only the program reads it.
	Plan []byte `json:"plan,omitempty"`
	// SkipBy is part of a table job's plan: the columns of COL=VALUE folders by which its --where rules out whole files.
	SkipBy []string `json:"skip_by,omitempty"`
}

// Input is one source of a step's records. Exactly one of Path, Blob and From is set.
type Input struct {
	// Name selects the mapper, in a step that has several.
	Name string `json:"name,omitempty"`
	// Path is an absolute file, folder or glob, or a URL.
	Path string `json:"path,omitempty"`
	// Blob holds what the client read from standard input.
	Blob Hash `json:"blob,omitempty"`
	// From is the name of an earlier step. If several have that name, it means the last of them.
	From   string      `json:"from,omitempty"`
	Format InputFormat `json:"format,omitzero"`
	// Columns are names that the job expects. A row of CSV that holds one is the header, even if it looks like data.
	Columns []string `json:"columns,omitempty"`
}

// Output is the folder that receives the last step's parts.
type Output struct {
	Path      string `json:"path"`
	Overwrite bool   `json:"overwrite,omitempty"`
	// File says that Path is one file, into which the parts are joined, and not a folder.
	File bool `json:"file,omitempty"`
	// PartRows and PartSize, if above 0, limit the rows of a part, and its bytes before compression.
	PartRows int64 `json:"part_rows,omitempty"`
	PartSize int64 `json:"part_size,omitempty"`
	// PartitionBy lists the columns by whose values the last step, a copy, writes COL=VALUE folders.
	PartitionBy []string `json:"partition_by,omitempty"`
	// KeepOtherFolders limits Overwrite to the folders that the job writes parts into.
	KeepOtherFolders bool `json:"keep_other_folders,omitempty"`
	// Unmarked leaves out the _SUCCESS file.
	Unmarked bool `json:"unmarked,omitempty"`
	// Transient marks a local folder that the submitting command reads and then removes, so its files are not synced to disk.
	Transient bool `json:"transient,omitempty"`
	// Local marks a job that ends if its machine does, so what its steps pass on to each other is not synced to disk.
	Local bool `json:"local,omitempty"`
	// Cluster is the ID of the cluster that the job is submitted to. The job's claim on the output records it.
	Cluster string `json:"cluster,omitempty"`
}

// File is a side file, which tasks find under Name in their working folder.
type File struct {
	Name string `json:"name"`
	Blob Hash   `json:"blob"`
	// Archive is the blob's packing (tar, tar.gz or zip) if it unpacks into a folder.
	Archive    string `json:"archive,omitempty"`
	Executable bool   `json:"executable,omitempty"`
}

// PathCheck describes a file as the client saw it. A node that sees the same size and time shares the client's file system.
type PathCheck struct {
	Path     string    `json:"path"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	// Probe marks a temporary file that the client created only to test whether nodes can see its folder.
	Probe bool `json:"probe,omitempty"`
}

// Hash names a blob: the SHA-256 of its content, in lower-case hex.
type Hash string

// NewJobID returns an ID that no other job has.
func NewJobID() string {
	return time.Now().UTC().Format("20060102") + "-" + strings.ToLower(rand.Text()[:10])
}

// CheckJobID refuses an ID that is not safe as a file name.
func CheckJobID(id string) error {
	const alphanumeric = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if id == "" || len(id) > 64 || !strings.Contains(alphanumeric, id[:1]) || strings.Trim(id, alphanumeric+"_-") != "" {
		return Failf(CauseRequest, "%q is not a job's ID", id)
	}
	return nil
}

// Blobs lists the blobs that the description names.
func (j *Job) Blobs() []Hash {
	var blobs []Hash
	for _, file := range j.Files {
		blobs = append(blobs, file.Blob)
	}
	for _, step := range j.Steps {
		for _, binary := range step.Program.Binaries {
			blobs = append(blobs, binary)
		}
		for _, input := range step.Inputs {
			if input.Blob != "" {
				blobs = append(blobs, input.Blob)
			}
		}
	}
	return blobs
}

// Tuning returns the settings in force for one of the job's steps.
func (j *Job) Tuning(step int) (Tuning, error) {
	return j.Settings.With(j.Steps[step].Settings).Tuning()
}

// SetKey sets the job's idempotency key and its fingerprint: the protocol version, a hyphen, and a hash of the description. The hash covers
// shipped files, since the description names them by their content. Call SetKey when the description holds everything that the user asked
// for, and before the cluster's defaults are added.
func (j *Job) SetKey(key string) error {
	asked := *j
	asked.ID, asked.Key, asked.Fingerprint, asked.PathChecks = "", key, "", nil
	description, err := json.Marshal(asked)
	j.Key, j.Fingerprint = key, fmt.Sprintf("%d-%x", Protocol, sha256.Sum256(description))
	return err
}
