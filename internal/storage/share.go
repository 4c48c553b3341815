package storage

// Share is a folder that a node offers under node://NAME.
type Share struct {
	Dir      string // absolute
	ReadOnly bool
}
