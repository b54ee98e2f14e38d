// While a picture is pressed or has the keyboard's focus, the other one stands in its place.
"use strict";

for (const both of document.querySelectorAll(".both")) {
  const images = [...both.querySelectorAll("img")];
  const sources = images.map(({ src }) => src);
  images.forEach((image, side) => {
    const show = (index) => () => (image.src = sources[index]);
    const frame = image.parentNode;
    frame.onpointerdown = show(1 - side);
    frame.onfocus = () => frame.matches(":focus-visible") && show(1 - side)();
    frame.onpointerup = frame.onpointerleave = frame.onblur = show(side);
    image.draggable = false;
  });
}
