// Pictures in a message, as data URLs.
import { element, iconButton } from "./dom.js";

// A model sees fewer pixels than this, and each picture is stored with its chat and sent at every turn.
const LONGEST_SIDE = 1280;

/** @param {Blob} file Any picture that the browser can show. */
export async function shrunk(file) {
  const picture = await createImageBitmap(file);
  const scale = Math.min(1, LONGEST_SIDE / Math.max(picture.width, picture.height));
  const canvas = element("canvas", {
    width: Math.ceil(picture.width * scale),
    height: Math.ceil(picture.height * scale),
  });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.fillStyle = "white";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  picture.close();
  return canvas.toDataURL("image/jpeg", 0.85);
}

/**
 * @param {string[]} images
 * @param {() => void} [onRemove] Gives each a button that takes it out of `images`.
 */
export function thumbnails(images, onRemove) {
  const row = element("div", { className: "images" });
  const draw = () =>
    row.replaceChildren(
      ...images.map((src, index) => {
        const remove = () => {
          images.splice(index, 1);
          draw();
          onRemove?.();
        };
        const buttons = onRemove ? [iconButton("close", "Remove the image", remove)] : [];
        return element("span", {}, element("img", { src, alt: `Image ${index + 1}` }), ...buttons);
      }),
    );
  draw();
  return row;
}
