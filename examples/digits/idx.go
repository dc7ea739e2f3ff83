package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// A kind is what an IDX file should hold: items of a shape, in unsigned bytes.
type kind struct {
	name  string
	shape []uint32
	bytes int64
}

var (
	images = kind{"images", []uint32{side, side}, area}
	labels = kind{"labels", nil, 1}
)

// decode returns the items of an IDX file, which may be gzipped. Its name is no guide: browsers unpack a file and leave the .gz.
func (k kind) decode(file []byte) (items []byte, err error) {
	var r io.Reader = bytes.NewReader(file)
	if bytes.HasPrefix(file, []byte("\x1f\x8b")) {
		if r, err = gzip.NewReader(r); err != nil {
			return nil, explain(err)
		}
	}
	count, err := k.header(r)
	if err != nil {
		return nil, explain(err)
	}
	// Asking for a byte more finds any excess, and has gzip verify its checksum.
	items, err = io.ReadAll(io.LimitReader(r, count*k.bytes+1))
	switch size := int64(len(items)); {
	case err != nil:
		return nil, explain(err)
	case size < count*k.bytes:
		return nil, fmt.Errorf("the file is cut off: it has %d of its %d %s", size/k.bytes, count, k.name)
	case size > count*k.bytes:
		return nil, fmt.Errorf("the file goes on after its %d %s", count, k.name)
	}
	return items, nil
}

// header returns the number of items.
func (k kind) header(r io.Reader) (count int64, err error) {
	const unsignedBytes = 8
	var magic [4]byte
	if _, err := io.ReadFull(r, magic[:]); err != nil {
		return 0, err
	}
	switch typ, axes := magic[2], int(magic[3]); {
	case magic[0] != 0 || magic[1] != 0 || typ < unsignedBytes:
		return 0, fmt.Errorf("not an IDX file, nor a gzipped one: it starts with %q", magic[:])
	case typ != unsignedBytes:
		return 0, fmt.Errorf("its elements have the IDX type %#02x, and only unsigned bytes are read", typ)
	case axes != 1+len(k.shape):
		return 0, fmt.Errorf("its array has rank %d, and one of %s has rank %d; give the images first and then the labels", axes, k.name, 1+len(k.shape))
	}
	extents := make([]uint32, 1+len(k.shape))
	switch err := binary.Read(r, binary.BigEndian, extents); {
	case err != nil:
		return 0, err
	case !slices.Equal(extents[1:], k.shape):
		return 0, fmt.Errorf("its images are %d by %d, and the network takes %d by %[3]d", extents[1], extents[2], side)
	case extents[0] == 0:
		return 0, fmt.Errorf("it has no %s", k.name)
	}
	return int64(extents[0]), nil
}

// explain rewords an early end of the file.
func explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut off")
	}
	return err
}

func (k kind) load(path string) ([]byte, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	items, err := k.decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return items, nil
}

// loadSet reads a file of images and the file of their labels.
func loadSet(imagesPath, labelsPath string) (set, error) {
	pixels, err := images.load(imagesPath)
	if err != nil {
		return nil, err
	}
	classes, err := labels.load(labelsPath)
	if err != nil {
		return nil, err
	}
	if len(pixels)/area != len(classes) {
		return nil, fmt.Errorf("%s has %d images, but %s has %d labels", imagesPath, len(pixels)/area, labelsPath, len(classes))
	}
	s := make(set, len(classes))
	for i, label := range classes {
		if label >= NetworkClasses {
			return nil, fmt.Errorf("%s: label %d is %d, and the classes are 0 to %d", labelsPath, i, label, NetworkClasses-1)
		}
		s[i] = example{(*[area]uint8)(pixels[i*area:]), label}
	}
	return s, nil
}
