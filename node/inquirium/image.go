package inquirium

import (
	"encoding/base64"
	"net/http"
	"slices"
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

// Bounds on images. One beyond them is named as not shown, since a provider
// would refuse the whole call for it.
const (
	maxImages = 20
	maxImage  = 5 << 20 / 4 * 3 // bytes; 5 MiB in base64
	// Providers scale a picture down, so its cost follows neither its bytes
	// nor, past a point, its pixels.
	imageTokens = 2500
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// Image returns an attachment as a picture, if its content is one. Its name
// does not count: a peer chose that.
func (m Material) Image() (Image, bool) {
	mediaType := http.DetectContentType(m.Content)
	if m.Kind != Attachment || !slices.Contains(imageTypes, mediaType) {
		return Image{}, false
	}
	// Text may well begin with "GIF89a".
	if _, isText := m.Text(); isText {
		return Image{}, false
	}
	return Image{MediaType: mediaType, Data: m.Content}, true
}
