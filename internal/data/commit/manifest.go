package commit

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// File is one entry of a manifest: a part that an attempt has finished. A manifest is a JSON array of them.
type File struct {
	// Name is the part's path within the step's folder.
	Name string `json:"name"`
	// ID is unique to the attempt's copy, and names it while it is staged.
	ID string `json:"id"`
	// Version is the store's version of the file, which tells it from another of the same name. In S3 the ID does that.
	Version string `json:"proof"`
	Size    int64  `json:"size,omitempty"`
	Rows    int64  `json:"rows,omitempty"`
	// Header is the number of leading bytes that Part.EndHeader marked, and HeaderChecksum their CRC-32C.
	// Checksum is that of the rest. All three are of the bytes as stored.
	Header         int64  `json:"header,omitempty"`
	HeaderChecksum uint32 `json:"header_crc32c,omitempty"`
	Checksum       uint32 `json:"crc32c,omitempty"`
	// Digest is the SHA-256 of a part that a later step reads, if the job has a cache.
	Digest string `json:"sha256,omitempty"`
	// Aside marks a part of the job's second output.
	Aside bool `json:"aside,omitempty"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A receipt stands for a task's manifest in the Raft log, where it must be short however many files the task wrote.
// Its text is one of these, where [/MANIFEST] names a manifest in the staging folder if the task has several parts, or a digest:
//
//	NAME/ID/VERSION/NUMBERS[/MANIFEST]   the task's first part in the main output; NAME is URL-escaped
//	/NONCE[/MANIFEST]                    the task has no such part, and ran under the claim with that nonce
//	NAME/ID/VERSION                      the only part, in a data directory of format 1
//
// NUMBERS is SIZE.ROWS.HEADER.HEADERCHECKSUM.CHECKSUM.
type receipt struct {
	first           File
	nonce, manifest string
}

const receiptNumbers = "%d.%d.%d.%d.%d"

// Receipt returns the receipt for the parts that an attempt has finished, in the main output and in the second one.
func (o *Output) Receipt(ctx context.Context, parts []File) (string, error) {
	cm, err := o.committer()
	if err != nil {
		return "", err
	}
	var text string
	main, aside := splitAside(parts)
	if err := o.syncStaged(ctx, main); err != nil {
		return "", err
	}
	if err := o.Aside().syncStaged(ctx, aside); err != nil {
		return "", err
	}
	if len(main) > 0 {
		f := main[0]
		text = fmt.Sprintf("%s/%s/%s/"+receiptNumbers, url.PathEscape(f.Name), f.ID, f.Version, f.Size, f.Rows, f.Header, f.HeaderChecksum, f.Checksum)
	} else {
		c, err := cm.claimOf(ctx, o.job.ID)
		if err == nil && c == nil {
			err = fs.ErrNotExist
		}
		if err != nil {
			return "", o.stageFailure(err)
		}
		text = "/" + c.Nonce
	}
	if len(aside) == 0 && (len(main) == 0 || len(main) == 1 && main[0].Digest == "") {
		return text, nil
	}
	name := store.NewID()
	return text + "/" + name, o.stageFailure(cm.writeManifest(ctx, o.job.ID, name, parts))
}

// syncStaged makes the names of a task's parts durable, all at once, since it may have thousands.
func (o *Output) syncStaged(ctx context.Context, parts []File) error {
	if len(parts) == 0 {
		return nil
	}
	cm, err := o.committer()
	if err != nil {
		return err
	}
	return o.stageFailure(cm.syncStaged(ctx, o.job.ID))
}

func parseReceipts(texts []string) ([]receipt, error) {
	var receipts []receipt
	for _, text := range texts {
		if text == "" {
			continue
		}
		r, ok := parseReceipt(strings.Split(text, "/"))
		if !ok {
			return nil, errors.New("a part's receipt is damaged")
		}
		receipts = append(receipts, r)
	}
	return receipts, nil
}

func parseReceipt(fields []string) (r receipt, ok bool) {
	if len(fields) == 5 || len(fields) == 3 && fields[0] == "" {
		if r.manifest, fields = fields[len(fields)-1], fields[:len(fields)-1]; !validName(r.manifest) {
			return r, false
		}
	}
	if len(fields) == 2 && fields[0] == "" {
		r.nonce = fields[1]
		return r, r.nonce != ""
	} else if len(fields) != 3 && len(fields) != 4 {
		return r, false
	}
	f := &r.first
	f.Name, f.ID, f.Version = fields[0], fields[1], fields[2]
	if len(fields) == 4 {
		f.Name, _ = url.PathUnescape(f.Name) // A wrong escape gives "", which is no valid name.
		if _, err := fmt.Sscanf(fields[3], receiptNumbers, &f.Size, &f.Rows, &f.Header, &f.HeaderChecksum, &f.Checksum); err != nil {
			return r, false
		}
	}
	return r, validPartName(f.Name) && validName(f.ID)
}

// ranUnder reports whether the tasks that wrote no part ran under this claim. A plan that runs late can claim the
// output again after its job has ended. Without this check, a late Publish of no parts would then empty the output.
// Tasks with parts need no check, since their parts are not in the new claim's staging folder.
func ranUnder(c *claim, receipts []receipt) bool {
	return !slices.ContainsFunc(receipts, func(r receipt) bool { return r.nonce != "" && r.nonce != c.Nonce })
}

func firstParts(receipts []receipt) (parts []File) {
	for _, r := range receipts {
		if r.nonce == "" {
			parts = append(parts, r.first)
		}
	}
	return parts
}

// readManifests returns all the parts of the tasks that have these receipts, in task order.
func (o *Output) readManifests(ctx context.Context, cm committer, receipts []receipt) ([]File, error) {
	manifests := make([][]File, len(receipts))
	var stored []int
	for i, r := range receipts {
		if r.manifest != "" {
			stored = append(stored, i)
		} else if r.nonce == "" {
			manifests[i] = []File{r.first}
		}
	}
	err := store.ForEach(stored, func(i int) (err error) {
		manifests[i], err = cm.readManifest(ctx, o.job.ID, receipts[i].manifest)
		return err
	})
	if err != nil {
		return nil, err
	}
	parts, seen := slices.Concat(manifests...), map[File]bool{}
	for _, part := range parts {
		name := File{Name: part.Name, Aside: part.Aside}
		if !validPartName(part.Name) || !validName(part.ID) {
			return nil, spec.Failf(spec.CauseData, "cannot publish %s: a task's manifest is damaged", o.job.Output.Path)
		} else if seen[name] {
			return nil, spec.Failf(spec.CauseData, "cannot publish %s: two tasks wrote a part named %s", o.job.Output.Path, part.Name)
		}
		seen[name] = true
	}
	return parts, nil
}

// StepFiles returns the parts of a published step that is not the last. It reads the step's manifest and lists no
// folder, so a listing that is out of date cannot hide a part.
func (o *Output) StepFiles(ctx context.Context, step int) ([]store.File, error) {
	var files []store.File
	err := o.do(ctx, func(ctx context.Context, cm committer) error {
		parts, err := cm.readManifest(ctx, o.job.ID, stepName(step))
		if err != nil {
			return o.stageFailure(err)
		}
		found, indexes := make([]store.File, len(parts)), make([]int, len(parts))
		for i := range indexes {
			indexes[i] = i
		}
		err = store.ForEach(indexes, func(i int) (err error) {
			found[i], err = o.client.Stat(ctx, store.Join(o.StepDir(step), parts[i].Name))
			if store.IsMissing(err) || err == nil && found[i].Size != parts[i].Size {
				return lostPartError(parts[i])
			}
			found[i].Digest = parts[i].Digest
			return err
		})
		if files = found; err != nil {
			return err
		}
		return o.client.FindHosts(ctx, found)
	})
	if err != nil {
		return nil, err
	}
	return files, nil
}

func lostPartError(part File) error {
	return spec.Failf(spec.CauseTask, "the staged part %s is missing or has changed: something else has touched the job's %s folder", part.Name, store.TemporaryName)
}

// validName reports whether name is one element of a path, and is not a name that committing uses itself.
func validName(name string) bool {
	return name != "" && name != "." && name != ".." && name != store.SuccessName &&
		!strings.HasPrefix(name, store.TemporaryName) && !strings.ContainsAny(name, "/\x00")
}

// validPartName allows sub-folders, but not hidden ones: readers would pass over them, and --overwrite would keep them.
func validPartName(name string) bool {
	elements := strings.Split(name, "/")
	return !slices.ContainsFunc(elements, func(element string) bool { return !validName(element) }) &&
		!slices.ContainsFunc(elements[:len(elements)-1], store.IsHidden)
}
