// Package deploy checks the files in deploy/ without a service manager or a container engine: by their tools' own
// checkers, and by running their command lines as plain processes.
package deploy
