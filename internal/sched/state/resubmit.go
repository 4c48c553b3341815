package state

import (
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
)

// byKey finds the latest job that has a key. Any earlier one has failed or was cancelled.
func (s *State) byKey(key string) (spec.Status, bool) {
	if key == "" {
		return spec.Status{}, false
	}
	if at := slices.IndexFunc(s.Active, func(job *Job) bool { return job.Key == key }); at >= 0 {
		return s.Active[at].Status(), true
	}
	for _, finished := range slices.Backward(s.Finished) {
		if finished.Key == key {
			return finished, true
		}
	}
	return spec.Status{}, false
}

// Repeated returns the ID of the job that a submission repeats, and so attaches to: the job with the submission's ID, or
// the same job under its key, unless that failed or was cancelled. It returns "" if the submission is to make a new job,
// and a refusal if its key is that of a different job.
func (s *State) Repeated(id, key, fingerprint string) (string, *spec.Failure) {
	if status, ok := s.Status(id); ok && status.ID == id {
		return id, nil
	}
	earlier, ok := s.byKey(key)
	switch recorded := s.Fingerprints[earlier.ID]; {
	case !ok:
		return "", nil
	case recorded != fingerprint:
		return "", keyTaken(earlier, recorded, fingerprint)
	case recorded != "" && (earlier.State == spec.Failed || earlier.State == spec.Cancelled):
		// The first release recorded no fingerprints and never ran a key's job again, and its log must replay as it ran.
		return "", nil
	}
	return earlier.ID, nil
}

func keyTaken(earlier spec.Status, recorded, fingerprint string) *spec.Failure {
	why := "its program, shipped files, standard input, paths or flags differ from this one's"
	if version, _, _ := strings.Cut(fingerprint, "-"); !strings.HasPrefix(recorded, version+"-") {
		why = "it was submitted with another release, so it cannot be compared with this one"
	}
	return spec.Failf(spec.CauseRequest, "--id %s belongs to job %s (%s, submitted %s, %s), and %s. "+
		"Nothing was started: give another --id, or follow that job with `shuffled wait %[2]s`",
		earlier.Key, earlier.ID, earlier.Name, earlier.Submitted.UTC().Format(time.DateTime+" MST"), earlier.State, why)
}
