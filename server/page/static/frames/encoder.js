// A worker that turns bitmaps into JPEGs. On the page's own thread, browsers wait for idle time.

const canvas = new OffscreenCanvas(1, 1);
const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });

onmessage = async ({ data: image }) => {
  if (canvas.width !== image.width || canvas.height !== image.height) {
    Object.assign(canvas, { width: image.width, height: image.height });
  }
  context.drawImage(image, 0, 0);
  const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
  postMessage({ image, bytes: await jpeg.arrayBuffer() }, [image]);
};
