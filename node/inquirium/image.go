package inquirium

import (
	"encoding/base64"
	"slices"

	"moot/internal/text"
)

// An Image is an attachment that a model is shown as a picture.
type Image struct {
	MediaType string // image/png, image/jpeg, image/gif or image/webp
	Data      []byte
}

// Base64 returns the data as providers take it.
func (i Image) Base64() string { return base64.StdEncoding.EncodeToString(i.Data) }

// DataURL returns the image as a data: URL.
func (i Image) DataURL() string { return "data:" + i.MediaType + ";base64," + i.Base64() }

// Bounds on images, beyond which a provider would refuse the whole call.
const (
	MaxImages     = 20
	MaxImageBytes = 5 << 20 / 4 * 3 // bytes; 5 MiB in base64
	// Providers scale a picture down, so its cost follows neither its bytes
	// nor, past a point, its pixels.
	imageTokens = 2500
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// Image returns an attachment as a picture, if its content is one. Its name
// does not count: a peer chose that.
func (m Material) Image() (Image, bool) {
	mediaType := text.MediaType(m.Content)
	if m.Kind != Attachment || !slices.Contains(imageTypes, mediaType) {
		return Image{}, false
	}
	return Image{MediaType: mediaType, Data: m.Content}, true
}

func (r Request) goBlind() error {
	if r.Blind != nil && !r.Blind() {
		return Fail(Declined, "the model reads only text, and the question has an image")
	}
	return nil
}

// WithoutImages returns the prompt for a model that turns out to read only text,
// or a failure if the caller wants no answer from one.
func (r Request) WithoutImages() (Prompt, error) { return Compose(r), r.goBlind() }

// CheckImages fails like WithoutImages if the prompt already lacks an image.
func (c Call) CheckImages() error {
	images := 0
	for _, m := range c.Material {
		if _, ok := m.Image(); ok {
			images++
		}
	}
	if images > len(c.Prompt.Images) {
		return c.goBlind()
	}
	return nil
}
