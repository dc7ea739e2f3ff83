package textfile

import (
	"io"
	"os"
)

// ReadAtMost reads one byte more than limit, so that its caller can refuse a file of any size at once. It decodes nothing.
func ReadAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}
