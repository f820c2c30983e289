"""Writes the samples in this folder. Needs python-docx, openpyxl, python-pptx and reportlab."""

import docx
import openpyxl
import pptx
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

PHRASE = "R&D_total is <1,250 in the café"

word = docx.Document()
word.add_heading("Quarter", 1)
paragraph = word.add_paragraph(PHRASE[:15])
word.add_comment(paragraph.add_run(PHRASE[15:]), "A comment")
paragraph.runs[1].bold = True
word.add_table(1, 2).cell(0, 1).text = "A cell"
word.sections[0].footer.paragraphs[0].text = "A footer"
word.save("report.docx")

workbook = openpyxl.Workbook()
workbook.active.append([PHRASE, 2, "=SUM(B1:B1)"])
workbook.create_sheet("Second")["C3"] = "Another sheet"
workbook.save("report.xlsx")

deck = pptx.Presentation()
slide = deck.slides.add_slide(deck.slide_layouts[0])
slide.shapes.title.text = PHRASE
slide.notes_slide.notes_text_frame.text = "A note"
deck.save("report.pptx")

for name, password in (("report.pdf", None), ("locked.pdf", "password")):
    page = Canvas(name, encrypt=password)
    page.drawString(50, 700, PHRASE)
    page.showPage()
    page.drawString(50, 700, "Another page")
    page.save()

picture = Image.new("RGB", (40, 40), "red")
picture.save("chart.png")
picture.save("scan.pdf")
