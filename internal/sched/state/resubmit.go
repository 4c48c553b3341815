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

// Repeated returns the ID of the earlier job that a submission repeats, to which the client then attaches. That is the job with the same
// ID, or else the one with the same key and fingerprint, unless that one failed or was cancelled. It returns "" if the submission is a
// new job, and a failure if its key belongs to a different job.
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
		// Such a job may be run again. That does not hold without a fingerprint: the first release recorded none and never ran a key's
		// job again, and replaying its log must give the same state.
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
