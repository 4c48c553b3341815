package reuse

// Alter makes this process leave out the parts of fingerprints for which without returns true, and claim to be the given release.
func Alter(without func(part string) bool, as string) {
	leftOut, release = without, func() (string, error) { return digest(as), nil }
}

var Digest = digest
