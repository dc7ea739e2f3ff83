//go:build tools

// Package kiln pins the tools that go generate runs in this repository.
package kiln

import _ "golang.org/x/tools/cmd/stringer"
