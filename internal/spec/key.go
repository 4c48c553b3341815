package spec

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// SetKey makes a job's submission repeatable, and takes its fingerprint: the protocol version, a hyphen, and a hash of the
// description, which names shipped files by their content. Call it when the description holds all that the user asked for,
// and before the cluster's defaults are added.
func (j *Job) SetKey(key string) error {
	asked := *j
	asked.ID, asked.Key, asked.Fingerprint, asked.PathChecks = "", key, "", nil
	description, err := json.Marshal(asked)
	j.Key, j.Fingerprint = key, fmt.Sprintf("%d-%x", Protocol, sha256.Sum256(description))
	return err
}
