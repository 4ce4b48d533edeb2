package disk

import (
	"compress/gzip"
	"encoding/gob"
	"errors"
	"io"
	"os"
)

// Encode writes a value for Decode. It is gob inside gzip, which adds a checksum.
func Encode(out io.Writer, value any) error {
	packer, _ := gzip.NewWriterLevel(out, gzip.HuffmanOnly) // the level is valid
	return errors.Join(gob.NewEncoder(packer).Encode(value), packer.Close())
}

// Decode reads what Encode wrote, and fails if it is damaged or cut off.
func Decode(in io.Reader, value any) error {
	unpacker, err := gzip.NewReader(in)
	if err != nil {
		return err
	}
	if err := gob.NewDecoder(unpacker).Decode(value); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, unpacker) // the checksum is at the end
	return err
}

// ReadValue decodes the file at path.
func ReadValue(path string, value any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return Decode(file, value)
}
