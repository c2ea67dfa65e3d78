// A worker that turns a video's frame into a JPEG to send and a bitmap to show. On the page's own
// thread, browsers wait for idle time.

const canvas = new OffscreenCanvas(1, 1);
const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });

onmessage = async ({ data: { frame, captured } }) => {
  const { displayWidth: width, displayHeight: height } = frame;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  context.drawImage(frame, 0, 0);
  frame.close();
  const jpeg = canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
  const image = canvas.transferToImageBitmap();
  postMessage({ image, captured, bytes: await (await jpeg).arrayBuffer() }, [image]);
};
